// Finds a file's columns from its first line, to offer them as targets. The server reads the data.

const PEEKED_BYTES = 1 << 16;

/**
 * @param {string} text
 * @param {string} delimiter
 * @returns {string[]} The cells of the first record.
 */
function firstRecord(text, delimiter) {
  const cell = new RegExp(
    ` *(?:"((?:[^"]|"")*)" *|([^${delimiter}\\r\\n]*))([${delimiter}]?)`,
    "y",
  );
  const cells = [];
  for (;;) {
    const [, quoted, bare, more] = cell.exec(text);
    cells.push((quoted?.replaceAll('""', '"') ?? bare).trim());
    if (!more) return cells;
  }
}

/**
 * @param {string} text
 * @returns {[string, string][]}
 */
function tableColumns(text) {
  const cells = [",", ";", "\t", "|"]
    .map((delimiter) => firstRecord(text, delimiter))
    .reduce((best, other) => (other.length > best.length ? other : best));
  if (cells.length < 2) return [];
  // With a number in it the line may be data, and naming a target would make it a header.
  const isWord = (cell) => Number.isNaN(Number(cell));
  const isHeader = cells.every((cell) => cell === "" || isWord(cell));
  return cells.map((cell, at) => {
    const position = at === cells.length - 1 ? "last" : at === 0 ? "first" : String(at + 1);
    // The server looks for a name before a position. U+FFFD marks another encoding.
    const byName =
      (isHeader || cells.includes(position)) && isWord(cell) && !cell.includes("\ufffd");
    return byName ? [cell, cell] : [position, `column ${at + 1} (${cell})`];
  });
}

/**
 * @param {File} file
 * @param {string} format The user's choice, or "" to go by the file's name.
 * @returns {Promise<[target: string, text: string][]>} Empty where they cannot be told.
 */
export async function columnsOf(file, format) {
  if (/\.(gz|zst)$/i.test(file.name)) return [];
  const kind = format || file.name.split(".").pop().toLowerCase();
  const text = (await file.slice(0, PEEKED_BYTES).text()).replace(/^[\r\n]+/, "");
  const isCut = file.size > PEEKED_BYTES && !/[\r\n]/.test(text);
  if (isCut || text.includes("\0")) return [];
  if (["csv", "tsv", "tab", "txt"].includes(kind)) return tableColumns(text);
  if (!["jsonl", "ndjson"].includes(kind)) return [];
  try {
    const row = JSON.parse(text.split("\n", 1)[0]);
    return Array.isArray(row) ? [] : Object.keys(row).map((name) => [name, name]);
  } catch {
    return [];
  }
}
