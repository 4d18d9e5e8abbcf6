// Requests to the page's routes.

const UNREACHABLE = "The server does not answer. If it was stopped, start it again.";

function refusal(status, body) {
  const message = body?.error ?? `The server answered with the status ${status}.`;
  return Object.assign(new Error(message), { status });
}

export async function ask(method, route, body, signal) {
  const options = {
    method,
    signal,
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  const response = await fetch(`page/${route}`, options).catch(() => {
    throw new Error(UNREACHABLE);
  });
  if (!response.ok) throw refusal(response.status, await response.json().catch(() => null));
  return response.json();
}

// `fetch` tells nothing of an upload's progress.
export function upload(file, onProgress, signal) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", `page/uploads?name=${encodeURIComponent(file.name)}`);
    request.responseType = "json";
    request.upload.onprogress = (event) => onProgress(event.loaded, event.total);
    request.onload = () => {
      if (request.status === 200) resolve(request.response);
      else reject(refusal(request.status, request.response));
    };
    request.onerror = request.onabort = () => reject(new Error(UNREACHABLE));
    signal.addEventListener("abort", () => request.abort());
    request.send(file);
  });
}

// Each call gives a new signal, and aborts the one before: only the latest action has a result.
export function latestOnly() {
  let controller;
  return () => {
    controller?.abort();
    controller = new AbortController();
    return controller.signal;
  };
}
