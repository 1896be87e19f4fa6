// A link to a folded item unfolds it.

function unfoldLinkedItem() {
  const item = document.getElementById(location.hash.slice(1));
  if (item instanceof HTMLDetailsElement) item.open = true;
}

addEventListener("hashchange", unfoldLinkedItem);
unfoldLinkedItem();
