// The explorer's controls. A page opened from a file cannot fetch, so each system's data is a script.

const byId = id => document.getElementById(id);
const loaded = new Map();
const state = { ...REPORT.entries[0], channel: null, position: null };
const channelName = (layer, head) => head === null ? `layer ${layer}` : `${layer}-${head}`;
const upTo = last => Array.from({ length: last }, (_, index) => index + 1);
const paragraph = (className, textContent) => Object.assign(document.createElement("p"), { className, textContent });

function treelensLoaded(file, { directed, channels, sentences }) {
  loaded.set(file, {
    directed,
    channels: channels.map(([layer, head, uuas]) => ({ layer, head, uuas, name: channelName(layer, head) })),
    sentences: sentences.map(sentence => ({ ...sentence, shades: atob(sentence.shades) })),
  });
  if (file === state.file) show();
}

function fill(id, options, chosen) {
  byId(id).replaceChildren(...options.map(([value, label]) => new Option(label, value)));
  byId(id).value = chosen;
}

// Whatever else was chosen stays, as far as the new choice has it.
function choose(wanted) {
  Object.assign(state, wanted);
  const ofLanguage = REPORT.entries.filter(entry => entry.language === state.language);
  const ofSystem = ofLanguage.filter(entry => entry.system === state.system);
  Object.assign(state, ofSystem.find(entry => entry.protocol === state.protocol) ?? ofSystem[0] ?? ofLanguage[0]);
  const languages = [...new Set(REPORT.entries.map(entry => entry.language))];
  fill("language", languages.map(language => [language, language]), state.language);
  const severalProtocols = new Set(ofLanguage.map(entry => entry.protocol)).size > 1;
  const label = entry => severalProtocols ? `${entry.system}, ${entry.protocol}` : entry.system;
  fill("system", ofLanguage.map(entry => [entry.file, label(entry)]), state.file);
  if (loaded.has(state.file)) return show();
  byId("explorer").removeAttribute("data-shown");
  const script = Object.assign(document.createElement("script"), { src: `explorer/${state.file}` });
  script.onerror = () => { byId("verdict").textContent = "The folder ‘explorer’ must stay beside this page."; };
  document.head.append(script);
}

// Heads make a grid with the last layer on top, and whole layers a single row.
function showChannels(channels, chosen, measure) {
  const control = byId("head").parentElement;
  control.hidden = channels.length === 1;
  if (control.hidden) return byId("heads").replaceChildren();
  const hasHeads = chosen.head !== null;
  control.firstChild.textContent = hasHeads ? "Head " : "Layer ";
  fill("head", channels.map(({ name, uuas }) => [name, `${name} (${uuas ?? "–"})`]), chosen.name);

  const byName = new Map(channels.map(channel => [channel.name, channel]));
  const highest = Math.max(1, ...channels.map(channel => channel.uuas));
  function cell(layer, head) {
    const channel = byName.get(channelName(layer, head));
    return channel && {
      shade: Math.round(255 * channel.uuas / highest),
      title: `${channel.name}: ${channel.uuas}`,
      chosen: channel === chosen,
      click: () => choose({ channel: channel.name }),
    };
  }
  const layers = [...new Set(channels.map(channel => channel.layer))].sort((a, b) => a - b);
  if (hasHeads) {
    const heads = upTo(Math.max(...channels.map(channel => channel.head)));
    layers.reverse();
    byId("heads").replaceChildren(
      paragraph("note", `${measure} by layer (rows) and head (columns), over all sentences. Click a cell to open that head.`),
      drawGrid(layers, heads, 18, true, (row, column) => cell(layers[row], heads[column])));
  } else {
    byId("heads").replaceChildren(
      paragraph("note", `${measure} by layer, over all sentences. Click a cell to open that layer.`),
      drawGrid(["Layer"], layers, 18, true, (row, column) => cell(layers[column], null)));
  }
}

function showTrees(sentence, channelIndex, directed) {
  const size = sentence.words.length;
  const gold = sentence.gold.map(([dependent, head, label]) => ({ from: head - 1, to: dependent - 1, label, directed: true }));
  const decoded = sentence.heads.slice(channelIndex * size, (channelIndex + 1) * size)
    .map((head, word) => ({ from: head - 1, to: word, directed })).filter(arc => arc.from >= 0);
  const among = (arcs, { from, to }) =>
    arcs.some(arc => arc.from === from && arc.to === to || !directed && arc.from === to && arc.to === from);
  for (const arc of gold) arc.verdict = among(decoded, arc) ? "right" : "unjudged";
  for (const arc of decoded) arc.verdict = among(gold, arc) ? "right" : "wrong";
  const right = decoded.filter(arc => arc.verdict === "right").length;
  const what = directed ? "gold arcs found in their direction" : "gold edges found";
  byId("verdict").textContent = `${right} of ${gold.length} ${what}, under protocol ${state.protocol}.`;
  byId("trees").dir = sentence.rtl ? "rtl" : "ltr";
  byId("trees").replaceChildren(drawTrees(sentence, gold, decoded));
}

function showMatrix(sentence, channelIndex) {
  const { words, shades } = sentence, size = words.length;
  const lowest = sentence.lowest[channelIndex], highest = sentence.highest[channelIndex];
  const grid = drawGrid(words, words, 14, false, (row, column) => {
    const shade = shades.charCodeAt((channelIndex * size + row) * size + column);
    const score = lowest + shade / 255 * (highest - lowest);
    return { shade, title: `${words[row]} → ${words[column]}: ≈ ${score.toPrecision(2)}` };
  });
  byId("matrix").replaceChildren(grid, paragraph("links", `From ${Number(lowest.toFixed(4))} (dark) to ${highest} (light)`));
}

function show() {
  const { directed, channels, sentences } = loaded.get(state.file);
  const best = channels.reduce((best, channel) => channel.uuas > best.uuas ? channel : best);
  const channel = channels.find(({ name }) => name === state.channel) ?? best;
  const sentence = sentences.find(({ position }) => position === state.position) ?? sentences[0];
  fill("sentence", sentences.map(({ position, id, words }) => [position, `${id}: \u2068${words.join(" ")}\u2069`]), sentence.position);
  // The language chooses between the Chinese and Japanese forms of a character.
  byId("trees").lang = byId("matrix").lang = /^[a-z]{2,3}$/.test(state.language) ? state.language : "";
  showChannels(channels, channel, directed ? "UAS" : "UUAS");
  showTrees(sentence, channels.indexOf(channel), directed);
  showMatrix(sentence, channels.indexOf(channel));
  byId("explorer").dataset.shown = state.file;
}

function openClickedCell(event) {
  const image = event.target;
  const x = event.offsetX / image.clientWidth, y = 1 - event.offsetY / image.clientHeight;
  for (const { box: [left, bottom, width, height], layers, heads, blank_layers, ...entry } of JSON.parse(image.dataset.panels)) {
    const across = (x - left) / width, up = (y - bottom) / height;
    if (across > 0 && across <= 1 && up > 0 && up <= 1) {
      const head = heads === null ? null : Math.ceil(across * heads);
      const layer = Math.ceil(up * layers);
      if (blank_layers.includes(layer)) return;
      choose({ ...entry, channel: channelName(layer, head) });
      byId("explorer").scrollIntoView();
    }
  }
}

byId("language").onchange = event => choose({ language: event.target.value });
byId("system").onchange = event => choose({ ...REPORT.entries.find(entry => entry.file === event.target.value), channel: null });
byId("head").onchange = event => choose({ channel: event.target.value });
byId("sentence").onchange = event => choose({ position: Number(event.target.value) });
for (const image of document.querySelectorAll("img[data-panels]")) image.addEventListener("click", openClickedCell);
choose({});
