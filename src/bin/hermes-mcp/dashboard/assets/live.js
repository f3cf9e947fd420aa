// Keeps the page up to date, and sends its forms without leaving it. Every screen also works without this.
//
// The page is fetched again, and only what differs is changed. Elements are matched by their ids, or else by their
// places, so focus, scroll, selection and what has been typed stay where they are.

const PAUSE = { visible: 2000, busy: 500, hidden: 6000 };
const NOTICE_TIME = 6000;
const ANSWER_TIME = 15_000;

const byId = (id) => document.getElementById(id);
const kind = (node) => `${node.nodeName}#${node.id ?? ""}`;
let timer, noticeTimer;
// An answer to an earlier request than this one is out of date.
let lastRequest = 0;

function isSelected(node) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(node, true);
}

// A row that is being read stays, although newer ones have pushed it off its list.
function isInUse(node) {
  return node.matches?.(".call-table tr, .line") && (isSelected(node) || node.contains(document.activeElement));
}

function update(node, fresh) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.data !== fresh.data && !isSelected(node)) node.data = fresh.data;
    return;
  }
  if (node.hasAttribute("data-own") || node.isEqualNode(fresh)) return;
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || name === "aria-busy" || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  const follows = node.hasAttribute("data-follow") && node.scrollHeight - node.scrollTop - node.clientHeight < 8;
  updateChildren(node, fresh);
  if (follows && !isSelected(node)) node.scrollTop = node.scrollHeight;
}

function updateChildren(parent, fresh) {
  const unmatched = Map.groupBy(parent.childNodes, kind);
  const pairs = Array.from(fresh.childNodes, (child) => [unmatched.get(kind(child))?.shift(), child]);
  const kept = new Set([...unmatched.values()].flat());
  for (const node of kept) if (!isInUse(node)) node.remove();

  // An element that is moved loses its focus, so it is the text between elements that makes way.
  let next = parent.firstChild;
  for (const [node, child] of pairs) {
    while (kept.has(next)) next = next.nextSibling;
    if (node?.nodeType === Node.ELEMENT_NODE && next?.compareDocumentPosition(node) & Node.DOCUMENT_POSITION_FOLLOWING) {
      while (next !== node && next.nodeType !== Node.ELEMENT_NODE) next = next.nextSibling;
    }
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node ?? child, next);
    if (node) update(node, child);
    else if (child.nodeType === Node.ELEMENT_NODE) scrollLogs(child);
  }
}

function scrollLogs(root) {
  for (const log of [root, ...root.querySelectorAll("[data-follow]")]) {
    if (log.hasAttribute("data-follow")) log.scrollTop = log.scrollHeight;
  }
}

function show(page) {
  document.title = page.title;
  updateChildren(document.body, page.body);
}

function showGone(isGone) {
  byId("gone").hidden = !isGone;
  Object.assign(byId("pulse"), {
    hidden: false,
    className: isGone ? "badge bad" : "badge good",
    textContent: isGone ? "disconnected" : "live",
  });
  if (isGone) document.title = "Disconnected · hermes-mcp";
}

// A failure stays until it is dismissed.
function notify(nodes, isFailure) {
  clearTimeout(noticeTimer);
  byId("notice").replaceChildren(...nodes);
  byId("notice").classList.toggle("failed", isFailure);
  if (!isFailure) noticeTimer = setTimeout(dismiss, NOTICE_TIME);
}

function dismiss() {
  byId("notice").replaceChildren();
}

// Gives no page if the answer is not one of ours.
async function load(address, options) {
  try {
    const response = await fetch(address, { headers: { Prefer: "respond-async" }, ...options });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    return { response, page: page.getElementById("pulse") && page };
  } catch {
    return {};
  }
}

async function refresh() {
  const request = ++lastRequest;
  const { page } = await load(location.href, { signal: AbortSignal.timeout(ANSWER_TIME) });
  if (request !== lastRequest) return;
  if (page) show(page);
  showGone(!page);
  const isBusy = page?.querySelector(".job .badge:is(.busy, .warn) ~ .actions");
  refreshIn(document.hidden ? PAUSE.hidden : isBusy ? PAUSE.busy : PAUSE.visible);
}

function refreshIn(pause) {
  clearTimeout(timer);
  timer = setTimeout(refresh, pause);
}

function goTo(address) {
  const url = new URL(address);
  url.searchParams.delete("notice");
  history.replaceState(null, "", url);
}

async function send(form, button) {
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  const body = new URLSearchParams(new FormData(form));
  const { response, page } = await load(button?.getAttribute("formaction") ?? form.action, { method: "POST", body });
  form.ariaBusy = null;
  lastRequest += 1;
  refreshIn(PAUSE.busy);
  if (!page) return notify([response?.status === 413 ? "That is too large to send." : "The dashboard did not answer."], true);
  if (!response.redirected) return notify(page.getElementById("problem").childNodes, true);
  if (new URL(response.url).pathname !== location.pathname) return location.assign(response.url);
  notify(page.getElementById("notice").childNodes, false);
  goTo(response.url);
  show(page);
  if (form.id === "try") document.querySelector(".waiting, .job")?.scrollIntoView({ block: "nearest" });
}

document.addEventListener("submit", (event) => {
  event.preventDefault();
  const form = event.target;
  if (form.method === "post") return send(form, event.submitter);
  const filled = [...new FormData(form)].filter(([, value]) => value !== "");
  location.assign(`${form.action}?${new URLSearchParams(filled)}`);
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") dismiss();
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.target.matches("#try textarea")) {
    event.target.form.requestSubmit();
  }
});

byId("notice").addEventListener("click", () => isSelected(byId("notice")) || dismiss());
document.addEventListener("visibilitychange", () => document.hidden || refreshIn(0));

goTo(location.href);
notify([...byId("notice").childNodes], false);
scrollLogs(document.body);
showGone(false);
refreshIn(PAUSE.busy);
