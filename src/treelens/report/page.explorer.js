// The explorer's choices, which live in the address. A page opened from a file cannot fetch, so each system's data is a script.

const CHOICES = ["language", "system", "protocol", "head", "sentence", "other", "other_protocol", "other_head"];
const loaded = new Map(), loading = new Set(), failed = new Set();
let shown = null;

function treelensLoaded(file, { directed, channels, cautions, sentences }) {
  loaded.set(file, {
    ...REPORT.entries.find(entry => entry.file === file),
    directed,
    channels: channels.map(([layer, head, uuas]) => ({ layer, head, uuas, name: channelName(layer, head) })),
    cautions,
    sentences,
  });
}

function load(file) {
  if (loaded.has(file) || loading.has(file) || failed.has(file)) return;
  loading.add(file);
  const script = Object.assign(document.createElement("script"), { src: `explorer/${file}` });
  script.onload = script.onerror = () => {
    loading.delete(file);
    if (!loaded.has(file)) failed.add(file);
    show();
  };
  document.head.append(script);
}

const wanted = () => Object.fromEntries(new URLSearchParams(location.search));

// What is on the page stays as far as the new choice has it. A head that was never chosen is each system's best.
function choose(changes, { replace = false } = {}) {
  const choices = { ...wanted(), ...shown?.choices, ...changes };
  const query = new URLSearchParams(CHOICES.filter(name => choices[name]).map(name => [name, choices[name]]));
  history[replace ? "replaceState" : "pushState"](null, "", `?${query}#explorer`);
  failed.clear();
  show();
}

function fill(id, options, chosen) {
  byId(id).replaceChildren(...options.map(([value, label]) => new Option(label, value)));
  byId(id).value = chosen;
}

function findEntry(entries, system, protocol) {
  const ofSystem = entries.filter(entry => entry.system === system);
  return ofSystem.find(entry => entry.protocol === protocol) ?? ofSystem[0];
}

// Returns the entries that the address leads to.
function showMenus(choices) {
  const languages = [...new Set(REPORT.entries.map(entry => entry.language))];
  const language = languages.includes(choices.language) ? choices.language : languages[0];
  const entries = REPORT.entries.filter(entry => entry.language === language);
  const entry = findEntry(entries, choices.system, choices.protocol) ?? entries[0];
  const other = findEntry(entries, choices.other, choices.other_protocol);
  const severalProtocols = new Set(entries.map(({ protocol }) => protocol)).size > 1;
  const systems = entries.map(({ file, system, protocol }) => [file, severalProtocols ? `${system}, ${protocol}` : system]);
  fill("language", languages.map(code => [code, REPORT.languages[code]]), language);
  fill("system", systems, entry.file);
  fill("other", [["", "Nothing"], ...systems], other?.file ?? "");
  // The language chooses between the Chinese and Japanese forms of a character.
  for (const id of ["trees", "other-trees", "matrix"]) byId(id).lang = /^[a-z]{2,3}$/.test(language) ? language : "";
  return { entry, other };
}

const bestChannel = channels => channels.reduce((best, channel) => channel.uuas > best.uuas ? channel : best);
const whyAbsent = ({ file, system }) => failed.has(file)
  ? `${system} could not be loaded. The folder ‘explorer’ must stay beside this page.` : `Loading ${system}…`;

function showChannels(system, channel) {
  const control = byId("head").parentElement;
  control.hidden = byId("heads").hidden = system.channels.length === 1;
  if (control.hidden) return byId("heads").replaceChildren();
  control.firstChild.textContent = channel.head === null ? "Layer " : "Head ";
  fill("head", system.channels.map(({ name, uuas }) => [name, `${name} (${uuas ?? "–"})`]), channel.name);
  showMap(system, channel, head => choose({ head }));
}

function showOther(entry, position, head) {
  byId("other-trees").replaceChildren();
  byId("other-verdict").textContent = entry ? whyAbsent(entry) : "";
  const system = loaded.get(entry?.file);
  if (!system) return;
  const sentence = system.sentences.find(each => each.position === position);
  const named = system.channels.find(({ name }) => name === head), channel = named ?? bestChannel(system.channels);
  const where = named ? channel.name : `its best (${channel.name})`;
  const name = system.channels.length > 1 ? `${system.system}, at ${where}` : system.system;
  byId("other-verdict").textContent = sentence
    ? `${name}: ${showTrees(byId("other-trees"), system, channel, sentence)}` : `${system.system} did not score this sentence.`;
}

function showNothing(entry) {
  for (const id of ["trees", "other-trees", "other-verdict", "matrix", "heads", "head", "sentence"]) byId(id).replaceChildren();
  byId("verdict").textContent = whyAbsent(entry);
}

function show() {
  const choices = wanted(), { entry, other } = showMenus(choices);
  for (const each of other ? [entry, other] : [entry]) load(each.file);
  byId("explorer").removeAttribute("data-shown");
  shown = null;
  const system = loaded.get(entry.file);
  if (!system) return showNothing(entry);
  const channel = system.channels.find(({ name }) => name === choices.head) ?? bestChannel(system.channels);
  const sentence = system.sentences.find(({ position }) => String(position) === choices.sentence) ?? system.sentences[0];
  const label = ({ id, words }) => `${id}: \u2068${words.join(" ")}\u2069`;
  fill("sentence", system.sentences.map(each => [each.position, label(each)]), sentence.position);
  showChannels(system, channel);
  byId("verdict").textContent = showTrees(byId("trees"), system, channel, sentence);
  showMatrix(sentence, system.channels.indexOf(channel));
  showOther(other, sentence.position, choices.other_head);
  shown = { system, channel, choices: { language: entry.language, system: entry.system, protocol: entry.protocol, sentence: sentence.position } };
  if (!other || loaded.has(other.file)) byId("explorer").dataset.shown = entry.file;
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
      choose({ ...entry, head: channelName(layer, head) });
      byId("explorer").scrollIntoView();
    }
  }
}

function moveOnMap(event) {
  if (!shown || !event.key.startsWith("Arrow") || event.altKey || event.metaKey) return;
  event.preventDefault();
  const next = neighbour(shown.system.channels, shown.channel, event.key);
  if (next) choose({ head: next.name }, { replace: true });
}

const entryIn = menu => REPORT.entries.find(entry => entry.file === menu.value);
byId("language").onchange = ({ target }) => choose({ language: target.value });
byId("system").onchange = ({ target }) => choose(entryIn(target));
byId("other").onchange = ({ target }) => choose({ other: entryIn(target)?.system, other_protocol: entryIn(target)?.protocol, other_head: null });
byId("head").onchange = ({ target }) => choose({ head: target.value });
byId("sentence").onchange = ({ target }) => choose({ sentence: target.value });
byId("heads").onkeydown = moveOnMap;
for (const image of document.querySelectorAll("img[data-panels]")) image.addEventListener("click", openClickedCell);
addEventListener("popstate", show);
show();
