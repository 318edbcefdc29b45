// The browser's half of access.py. The token is kept in localStorage, which no other port can read.

// It blocks, so that a page which is about to be replaced is never drawn.
function newTicket(token) {
  const request = new XMLHttpRequest();
  request.open("POST", `/ticket?${new URLSearchParams({ token })}`, false);
  request.send();
  return request.status === 200 ? request.responseText : null;
}

function withoutProof(address) {
  const url = new URL(address);
  url.searchParams.delete("token");
  url.searchParams.delete("ticket");
  return url;
}

function withTicket(address) {
  const ticket = localStorage.signoffToken && newTicket(localStorage.signoffToken);
  if (!ticket) return null;
  const url = withoutProof(address);
  url.searchParams.set("ticket", ticket);
  return url;
}

// For the page that answers a request with no proof, such as a reload or a new tab.
function askAgain() {
  const url = withTicket(location.href);
  if (url) location.replace(url);
}

// For every page of the dashboard, before NiceGUI opens its socket.
function keepAccess() {
  const offered = new URL(location.href).searchParams.get("token");
  history.replaceState(null, "", withoutProof(location.href));
  if (offered && newTicket(offered)) localStorage.signoffToken = offered;

  const connect = window.io;
  window.io = (url, options) => {
    options.query.token = localStorage.signoffToken;
    return connect(url, options);
  };

  // A saved file records its address, so that must not hold the token.
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[download]");
    const url = link?.href.startsWith(`${location.origin}/`) && withTicket(link.href);
    if (url) {
      event.preventDefault();
      Object.assign(document.createElement("a"), { href: url, download: "" }).click();
    }
  });
}
