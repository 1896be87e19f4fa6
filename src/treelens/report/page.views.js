// The parts of the explorer that show one loaded system: its map of heads, its trees and its matrix.

const byId = id => document.getElementById(id);
const channelName = (layer, head) => head === null ? `layer ${layer}` : `${layer}-${head}`;
const upTo = last => Array.from({ length: last }, (_, index) => index + 1);
const paragraph = (className, textContent) => Object.assign(document.createElement("p"), { className, textContent });
const layersOf = channels => [...new Set(channels.map(channel => channel.layer))].sort((a, b) => a - b);

// Heads make a grid with the last layer on top, and whole layers a single row.
function showMap({ channels, directed, protocol }, chosen, onChoice) {
  const byName = new Map(channels.map(channel => [channel.name, channel]));
  const highest = Math.max(REPORT.highest[protocol], ...channels.map(channel => channel.uuas));
  function cell(layer, head) {
    const channel = byName.get(channelName(layer, head));
    return channel && {
      shade: Math.round(255 * channel.uuas / highest),
      title: `${channel.name}: ${channel.uuas}`,
      chosen: channel === chosen,
      click: () => onChoice(channel.name),
    };
  }
  const layers = layersOf(channels), hasHeads = chosen.head !== null;
  let grid;
  if (hasHeads) {
    const heads = upTo(Math.max(...channels.map(channel => channel.head)));
    layers.reverse();
    grid = drawGrid(layers, heads, 18, true, (row, column) => cell(layers[row], heads[column]));
  } else {
    grid = drawGrid(["Layer"], layers, 18, true, (row, column) => cell(layers[column], null));
  }
  const what = `${directed ? "UAS" : "UUAS"} by ${hasHeads ? "layer (rows) and head" : "layer"}`;
  byId("heads").replaceChildren(grid, paragraph("links", `${what}. Click, or use the arrow keys.`));
}

// The channel that an arrow key leads to on the map, if there is one.
function neighbour(channels, chosen, key) {
  const across = { ArrowLeft: -1, ArrowRight: 1 }[key] ?? 0, up = { ArrowDown: -1, ArrowUp: 1 }[key] ?? 0;
  const layers = layersOf(channels), hasHeads = chosen.head !== null;
  const layer = layers[layers.indexOf(chosen.layer) + (hasHeads ? up : up + across)];
  return channels.find(({ name }) => name === channelName(layer, hasHeads ? chosen.head + across : null));
}

// Returns the verdict in words.
function showTrees(box, { channels, directed, protocol, cautions }, channel, sentence) {
  const size = sentence.words.length, start = channels.indexOf(channel) * size;
  const gold = sentence.gold.map(([dependent, head, label]) => ({ from: head - 1, to: dependent - 1, label, directed: true }));
  const decoded = sentence.heads.slice(start, start + size)
    .map((head, word) => ({ from: head - 1, to: word, directed })).filter(arc => arc.from >= 0);
  const among = (arcs, { from, to }) =>
    arcs.some(arc => arc.from === from && arc.to === to || !directed && arc.from === to && arc.to === from);
  for (const arc of gold) arc.verdict = among(decoded, arc) ? "right" : "unjudged";
  for (const arc of decoded) arc.verdict = among(gold, arc) ? "right" : "wrong";
  box.dir = sentence.rtl ? "rtl" : "ltr";
  box.replaceChildren(drawTrees(sentence, gold, decoded, byId("explorer").clientWidth));
  const right = decoded.filter(arc => arc.verdict === "right").length;
  const what = directed ? "gold arcs found in their direction" : "gold edges found";
  return [`${right} of ${gold.length} ${what}, under protocol ${protocol}.`, ...cautions].join(" ");
}

function showMatrix({ words, matrix }, channelIndex) {
  if (!matrix) return byId("matrix").replaceChildren(paragraph("note", "This system's matrix was kept only for its own sentences."));
  const size = words.length, shades = atob(matrix.shades);
  const lowest = matrix.lowest[channelIndex], highest = matrix.highest[channelIndex];
  const grid = drawGrid(words, words, 14, false, (row, column) => {
    const shade = shades.charCodeAt((channelIndex * size + row) * size + column);
    const score = lowest + shade / 255 * (highest - lowest);
    return { shade, title: `${words[row]} → ${words[column]}: ≈ ${score.toPrecision(2)}` };
  });
  const scale = `${Number(lowest.toFixed(4))} (dark) to ${highest} (light)`;
  byId("matrix").replaceChildren(grid, paragraph("links", `Raw scores from each row's word to each column's, to 8 bits: ${scale}.`));
}
