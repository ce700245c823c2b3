// What the user drops or chooses, as a list of {path, blob}: folders are walked, and archives opened.

const ARCHIVE = /\.(zip|npz)$/i;
// What file managers and version control add to a folder.
const CLUTTER = /(^|\/)(\.[^/]*|__MACOSX|Thumbs\.db|desktop\.ini)(\/|$)/;
const [END_MARK, STORED, DEFLATED] = [0x06054b50, 0, 8];

const viewOf = async (blob) => new DataView(await blob.arrayBuffer());
const promised = (start) => new Promise(start);

async function walk(entry) {
  const path = entry.fullPath.slice(1);
  if (CLUTTER.test(path)) return [];
  if (entry.isFile) return [{ path, blob: await promised((done, fail) => entry.file(done, fail)) }];
  const reader = entry.createReader();
  const files = [];
  // A reader gives a part of its folder at a time.
  for (let some; (some = await promised((done, fail) => reader.readEntries(done, fail))).length;) {
    for (const child of some) files.push(...await walk(child));
  }
  return files;
}

/** Call this while the drop is handled, after which the browser withdraws its items. */
export async function droppedFiles({ items }) {
  const sources = [...items].filter(({ kind }) => kind === "file")
    .map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  return (await Promise.all(sources.map(([entry, blob]) =>
    entry?.isDirectory ? walk(entry) : { path: blob.name, blob }))).flat();
}

/** The entries of a ZIP archive's central directory. */
async function entriesOf(archive) {
  const tail = await viewOf(archive.slice(-(22 + 0xffff)));
  let end = tail.byteLength - 22;
  while (end >= 0 && tail.getUint32(end, true) !== END_MARK) end--;
  if (end < 0) throw new Error("it is cut off, or no ZIP archive");
  const start = tail.getUint32(end + 16, true);
  const list = await viewOf(archive.slice(start, start + tail.getUint32(end + 12, true)));
  const entries = [];
  for (let at = 0; entries.length < tail.getUint16(end + 10, true);) {
    const [short, long] = [(i) => list.getUint16(at + i, true), (i) => list.getUint32(at + i, true)];
    if (short(8) & 1) throw new Error("it is encrypted");
    const name = new TextDecoder().decode(new Uint8Array(list.buffer, at + 46, short(28)));
    entries.push({
      name: name.replaceAll("\\", "/").replace(/^\.\//, ""),
      method: short(10), packed: long(20), size: long(24), offset: long(42),
    });
    at += 46 + short(28) + short(30) + short(32);
  }
  return entries.filter(({ name }) => name && !name.endsWith("/") && !CLUTTER.test(name));
}

async function extract(archive, { method, packed, size, offset }) {
  if (method !== STORED && method !== DEFLATED) throw new Error("it uses an unusual compression");
  const header = await viewOf(archive.slice(offset, offset + 30));
  const start = offset + 30 + header.getUint16(26, true) + header.getUint16(28, true);
  const bytes = archive.slice(start, start + packed);
  if (method === STORED) return bytes;
  let left = size;
  const bounded = new TransformStream({
    transform(chunk, stream) {
      if ((left -= chunk.length) < 0) throw new RangeError();
      stream.enqueue(chunk);
    },
  });
  const inflated = bytes.stream().pipeThrough(new DecompressionStream("deflate-raw"));
  return new Response(inflated.pipeThrough(bounded)).blob();
}

/**
 * The files with each archive's content in its place. `check` gets the sizes of all, and may throw,
 * before any is unpacked.
 */
export async function unpacked(files, check) {
  const explained = (path) => (error) => {
    const why = error.name === "Error" ? error.message : "it is damaged, or past 4 GiB";
    throw new Error(`${path} cannot be opened: ${why}. Unpack it, and drop its folder.`);
  };
  const plans = (await Promise.all(files.map(async ({ path, blob }) => {
    if (!ARCHIVE.test(path)) return { path, size: blob.size, read: () => blob };
    const folder = path.replace(ARCHIVE, "/");
    return (await entriesOf(blob).catch(explained(path))).map((entry) => ({
      path: folder + entry.name, size: entry.size,
      read: () => extract(blob, entry).catch(explained(path)),
    }));
  }))).flat();
  check(plans.map(({ size }) => size));
  return Promise.all(plans.map(async ({ path, read }) => ({ path, blob: await read() })));
}
