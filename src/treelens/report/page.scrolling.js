// Where the page stands after a link, a reload or Back.
//
// The explorer has no height until its data arrives, so the browser cannot find its way back into it. An entry of the
// history that is left with the explorer on the screen is marked "manual", and the page then scrolls for itself.

let destination = null, explorerIsOnScreen = false;

const addressIsAView = () => location.hash === "#explorer" || (location.hash === "" && location.search !== "");

function notePlace() {
  history.scrollRestoration = explorerIsOnScreen && addressIsAView() ? "manual" : "auto";
}

// The page goes there now, and again with `land` once the explorer has its height.
function landOn(element) {
  destination = element;
  element?.scrollIntoView();
}

function land() {
  destination?.scrollIntoView();
  // On a small screen, the tree matters more than the menus above it.
  if (destination === byId("explorer")) byId("first-side").scrollIntoView({ block: "nearest" });
  destination = null;
}

function returnToExplorer() {
  if (history.scrollRestoration === "manual" && addressIsAView()) landOn(byId("explorer"));
}

if (performance.getEntriesByType("navigation")[0]?.type === "navigate") {
  landOn(addressIsAView() ? byId("explorer") : byId(location.hash.slice(1)));
} else {
  returnToExplorer();
}
addEventListener("popstate", returnToExplorer);
new IntersectionObserver(changes => {
  explorerIsOnScreen = changes.at(-1).isIntersecting;
  notePlace();
}, { rootMargin: "-25% 0px" }).observe(byId("explorer"));
