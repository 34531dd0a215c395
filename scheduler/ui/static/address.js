// All that the reader has chosen is in the address: `#/pod?pod=shop/web-0&group=disk`.

const KEPT_BETWEEN_VIEWS = ["group", "namespace"];
const LISTS = ["without"];

export class Address {
  constructor(view, params) {
    this.view = view;
    this.params = params;
  }

  static current() {
    const [, view, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
    const found = new URLSearchParams(query);
    const entries = [...found].map(([key, value]) => [
      key,
      LISTS.includes(key) ? found.getAll(key) : value,
    ]);
    return new Address(view || "map", Object.fromEntries(entries));
  }

  /** The link to this view with some choices changed. Null takes one back. */
  with(changes) {
    const page = Object.keys(changes).every((key) => key === "node") ? this.params.page : null;
    return link(this.view, { ...this.params, page, ...changes });
  }

  /** The link to another view. */
  to(view, params) {
    const kept = KEPT_BETWEEN_VIEWS.map((key) => [key, this.params[key]]);
    return link(view, { ...Object.fromEntries(kept), ...params });
  }

  get scenario() {
    const { without, manifest, as, passes } = this.params;
    return { without, manifest, as, passes };
  }
}

function link(view, params) {
  const pairs = Object.entries(params).flatMap(([key, values]) =>
    [values ?? []].flat().map((value) => `${key}=${encodeURIComponent(value)}`),
  );
  return `#/${view}${pairs.length ? "?" : ""}${pairs.join("&").replaceAll("%2F", "/")}`;
}

export function navigate(href, { replace = false } = {}) {
  if (href === location.hash) return;
  if (replace) history.replaceState(history.state, "", href);
  else history.pushState(null, "", href);
  dispatchEvent(new Event("navigate"));
}

/** A manifest, compressed, in the characters that an address may have. */
export async function pack(text) {
  const stream = new Blob([text]).stream().pipeThrough(new CompressionStream("deflate-raw"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const base64 = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  return base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

export async function unpack(packed, mostBytes) {
  const chunks = [];
  let size = 0;
  try {
    const base64 = packed.replaceAll("-", "+").replaceAll("_", "/");
    const bytes = Uint8Array.from(atob(base64), (char) => char.charCodeAt(0));
    const write = (chunk) => {
      if ((size += chunk.length) > mostBytes) throw new RangeError();
      chunks.push(chunk);
    };
    await new Blob([bytes])
      .stream()
      .pipeThrough(new DecompressionStream("deflate-raw"))
      .pipeTo(new WritableStream({ write }));
  } catch {
    const fault = size > mostBytes ? "is too large" : "is damaged. Was the link cut short?";
    throw new Error(`The manifest in this address ${fault}`);
  }
  return new Blob(chunks).text();
}
