/** Values to JSON and back, with every digit kept. */

/** JSON text, which `stringify` passes on as it is. */
export class Encoded {
  #text: string | (() => string);

  /** A function is called only if the text is needed. */
  constructor(text: string | (() => string)) {
    this.#text = text;
  }

  get text(): string {
    if (typeof this.#text !== "string") this.#text = this.#text();
    return this.#text;
  }
}

/** Encodes a value, or throws a TypeError. Unlike JSON.stringify, it never makes two values look alike. */
export function stringify(value: unknown): string {
  try {
    return encode(value);
  } catch (error) {
    throw error instanceof RangeError ? new TypeError("it contains itself, or is nested too deeply") : error;
  }
}

function encode(value: unknown): string {
  if (isPlain(value)) return JSON.stringify(value) ?? "null";
  if (typeof value === "bigint") return String(value);
  if (typeof value === "number") return `"${value}"`;
  if (typeof value !== "object" || value === null) throw new TypeError(`a ${typeof value} has no JSON form`);
  if (value instanceof Encoded) return value.text;
  if (value instanceof Uint8Array) return `"${Buffer.from(value).toString("base64")}"`;
  if ("toJSON" in value && typeof value.toJSON === "function") return encode(value.toJSON());
  if (Array.isArray(value)) return `[${Array.from(value, encode).join(",")}]`;
  if (value instanceof Set) return `[${Array.from(value, encode).sort().join(",")}]`;
  return encodeMembers(value instanceof Map ? entriesOfMap(value) : fieldsOf(value));
}

/** Whether JSON.stringify, which is far faster, loses nothing of a value. */
function isPlain(value: unknown): boolean {
  if (typeof value === "string" || typeof value === "boolean" || value == null) return true;
  if (typeof value !== "object") return Number.isFinite(value);
  if (Array.isArray(value)) return value.every(isPlain);
  if (!isRecord(value)) return false;
  for (const name in value) {
    if (!isPlain(value[name])) return false;
  }
  return true;
}

function isRecord(value: object): value is Record<string, unknown> {
  const prototype = Object.getPrototypeOf(value);
  return prototype === Object.prototype || prototype === null;
}

function fieldsOf(value: object): [string, unknown][] {
  const fields = Object.entries(value);
  if (fields.length === 0) throw new TypeError(`${value.constructor?.name} has no JSON form`);
  return fields;
}

function entriesOfMap(map: Map<unknown, unknown>): [string, unknown][] {
  const named = new Map(Array.from(map, ([key, item]) => [typeof key === "string" ? key : encode(key), item]));
  if (named.size < map.size) throw new TypeError("two of its keys are the same as text");
  return [...named];
}

function encodeMembers(members: [string, unknown][]): string {
  let text = "";
  for (const [name, item] of members) {
    if (item !== undefined) text += `${text ? "," : ""}${JSON.stringify(name)}:${encode(item)}`;
  }
  return `{${text}}`;
}

const LONG_INTEGER = /\d{16}/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** Decodes JSON. An integer that a number cannot hold becomes a bigint. */
export function parse(text: string): unknown {
  if (!LONG_INTEGER.test(text)) return JSON.parse(text);
  const mark = crypto.randomUUID();
  const marked = text.replace(STRING_OR_NUMBER, (token) =>
    /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${mark}${token}"` : token,
  );
  return JSON.parse(marked, (_, item) =>
    typeof item === "string" && item.startsWith(mark) ? BigInt(item.slice(mark.length)) : item,
  );
}

/** Reads a field of a value whose shape is not known. */
export function field(value: unknown, ...path: string[]): unknown {
  return path.reduce((at, name) => (at as Record<string, unknown> | null | undefined)?.[name], value);
}
