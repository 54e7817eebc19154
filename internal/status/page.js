// The page works without this. It only keeps it fresh, and filters as one types.
const filter = document.querySelector("input[name=filter]");
let latest = 0;

async function refresh() {
  const mine = ++latest;
  let fresh = null;
  try {
    const text = await (await fetch(location.href)).text();
    fresh = new DOMParser().parseFromString(text, "text/html").querySelector("main");
  } catch {
    // It is shown as stale.
  }
  if (mine !== latest) return;
  document.getElementById("stale").hidden = fresh !== null;
  if (fresh && getSelection().isCollapsed) document.querySelector("main").replaceWith(fresh);
}

filter.addEventListener("input", () => {
  history.replaceState(null, "", "./?" + new URLSearchParams({ filter: filter.value }));
  refresh();
});

(async () => {
  for (;;) {
    await new Promise((wake) => setTimeout(wake, 2000));
    if (!document.hidden) await refresh();
  }
})();
