// The explorer's controls. A page opened from a file cannot fetch, so each system's data is a script.

const byId = id => document.getElementById(id);
const loaded = new Map();
const state = { ...REPORT.entries[0], head: null, position: null };
const headName = ([layer, head]) => `${layer}-${head}`;

function treelensLoaded(file, content) {
  loaded.set(file, content);
  if (file === state.file) show();
}

function fill(id, options, chosen) {
  byId(id).replaceChildren(...options.map(([value, label]) => new Option(label, value)));
  byId(id).value = chosen;
}

function choose(wanted) {
  Object.assign(state, wanted);
  const own = REPORT.entries.filter(entry => entry.language === state.language);
  const alike = own.filter(entry => entry.system === state.system);
  Object.assign(state, alike.find(entry => entry.protocol === state.protocol) ?? alike[0] ?? own[0]);
  const languages = [...new Set(REPORT.entries.map(entry => entry.language))];
  fill("language", languages.map(language => [language, language]), state.language);
  const several = new Set(own.map(entry => entry.protocol)).size > 1;
  fill("system", own.map(entry => [entry.file, entry.system + (several ? `, ${entry.protocol}` : "")]), state.file);
  if (loaded.has(state.file)) return show();
  byId("explorer").removeAttribute("data-shown");
  const script = Object.assign(document.createElement("script"), { src: `explorer/${state.file}` });
  script.onerror = () => { byId("verdict").textContent = "The folder ‘explorer’ must stay beside this page."; };
  document.head.append(script);
}

function showHeads(channels, channel) {
  byId("head").parentElement.hidden = channels.length === 1;
  if (channels.length === 1) return byId("heads").replaceChildren();
  fill("head", channels.map(own => [headName(own), `${headName(own)} (${own[2] ?? "–"})`]), headName(channels[channel]));
  const count = axis => Array.from({ length: Math.max(...channels.map(own => own[axis])) }, (_, at) => String(at + 1));
  const layers = count(0).reverse(), top = Math.max(1, ...channels.map(own => own[2]));
  const named = new Map(channels.map(own => [headName(own), own]));
  const caption = Object.assign(document.createElement("p"), { className: "note" });
  caption.textContent = "UUAS by layer (rows) and head (columns), over all sentences. Click a cell to open that head.";
  byId("heads").replaceChildren(caption, drawGrid(layers, count(1), 18, true, (row, column) => {
    const head = `${layers[row]}-${column + 1}`, own = named.get(head);
    return own && { shade: Math.round(255 * own[2] / top), title: `${head}: ${own[2]}`,
      chosen: own === channels[channel], click: () => choose({ head }) };
  }));
}

function show() {
  const { channels, sentences } = loaded.get(state.file);
  let channel = channels.findIndex(own => headName(own) === state.head);
  if (channel < 0) channel = channels.reduce((best, own, at) => own[2] > channels[best][2] ? at : best, 0);
  const sentence = sentences.find(own => own.position === state.position) ?? sentences[0];
  const { words } = sentence, size = words.length;
  fill("sentence", sentences.map(own => [own.position, `${own.id}: \u2068${own.words.join(" ")}\u2069`]), sentence.position);
  showHeads(channels, channel);

  const gold = sentence.gold.map(([dependent, head, label]) => ({ from: head - 1, to: dependent - 1, label }));
  const decoded = sentence.heads.slice(channel * size, (channel + 1) * size)
    .map((head, word) => ({ from: head - 1, to: word })).filter(arc => arc.from >= 0);
  const among = (arcs, { from, to }) => arcs.some(arc => arc.from === from && arc.to === to || arc.from === to && arc.to === from);
  for (const arc of gold) arc.verdict = among(decoded, arc) ? "right" : "unjudged";
  for (const arc of decoded) arc.verdict = among(gold, arc) ? "right" : "wrong";
  const right = decoded.filter(arc => arc.verdict === "right").length;
  byId("verdict").textContent = `${right} of ${gold.length} gold edges found, under protocol ${state.protocol}.`;
  // The language chooses between the Chinese and Japanese forms of a character.
  byId("trees").lang = byId("matrix").lang = /^[a-z]{2,3}$/.test(state.language) ? state.language : "";
  byId("trees").dir = sentence.rtl ? "rtl" : "ltr";
  byId("trees").replaceChildren(drawTrees(sentence, gold, decoded));

  const shades = sentence.decoded ??= atob(sentence.shades), lowest = sentence.lowest[channel], highest = sentence.highest[channel];
  const scale = Object.assign(document.createElement("p"), { className: "links" });
  scale.textContent = `From ${Number(lowest.toFixed(4))} (dark) to ${highest} (light)`;
  byId("matrix").replaceChildren(drawGrid(words, words, 14, false, (row, column) => {
    const shade = shades.charCodeAt((channel * size + row) * size + column);
    return { shade, title: `${words[row]} → ${words[column]}: ≈ ${(lowest + shade / 255 * (highest - lowest)).toPrecision(2)}` };
  }), scale);
  byId("explorer").dataset.shown = state.file;
}

byId("language").onchange = event => choose({ language: event.target.value });
byId("system").onchange = event => choose({ ...REPORT.entries.find(entry => entry.file === event.target.value), head: null });
byId("head").onchange = event => choose({ head: event.target.value });
byId("sentence").onchange = event => choose({ position: Number(event.target.value) });

for (const image of document.querySelectorAll("img[data-panels]")) {
  image.addEventListener("click", event => {
    const x = event.offsetX / image.clientWidth, y = 1 - event.offsetY / image.clientHeight;
    for (const { box: [left, bottom, width, height], layers, heads, ...entry } of JSON.parse(image.dataset.panels)) {
      const layer = Math.ceil((y - bottom) / height * layers), head = Math.ceil((x - left) / width * heads);
      if (layer >= 1 && layer <= layers && head >= 1 && head <= heads) {
        choose({ ...entry, head: `${layer}-${head}` });
        byId("explorer").scrollIntoView();
      }
    }
  });
}
choose({});
