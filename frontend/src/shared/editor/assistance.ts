import { ARGUMENTS, FLAGS, type Glossary, PERMISSIONS, QUALIFIERS, RULES } from "./vocabulary";

/** What can be written at a place, judged from the line's text before it. */
export type Place =
  | { kind: "include" | "variable"; typed: string }
  | { kind: "words" | "permissions"; glossary: Glossary }
  | { kind: "none" };

const NONE: Place = { kind: "none" };
const LEADING_QUALIFIERS = /^\s*(?:(?:allow|deny|audit|owner|other|priority\s*=\s*-?\d+)\s+)*/;
const PATH_THEN_WORD = /^(?:file\s+)?(?:"[^"]*"|[/@]\S*)\s+\w*$/;

const lookUp = <Value>(table: Record<string, Value>, word: string) =>
  Object.hasOwn(table, word) ? table[word] : undefined;

export function placeAt(before: string): Place {
  const include = /^\s*(?:#?include(?:\s+if\s+exists)?|abi)\s*<([^>]*)$/.exec(before);
  if (include) return { kind: "include", typed: include[1] ?? "" };
  if (/(^|\s)#/.test(before)) return NONE;
  const variable = /@\{(\w*)$/.exec(before);
  if (variable) return { kind: "variable", typed: variable[1] ?? "" };
  if (/\bflags\s*=\s*\([^)]*$/.test(before)) return { kind: "words", glossary: FLAGS };

  const rule = before.replace(LEADING_QUALIFIERS, "");
  if (/^\w*$/.test(rule)) return { kind: "words", glossary: { ...QUALIFIERS, ...RULES } };
  if (PATH_THEN_WORD.test(rule)) return { kind: "permissions", glossary: PERMISSIONS };
  const glossary = lookUp(ARGUMENTS, /^(\w+)\s/.exec(rule)?.[1] ?? "");
  const ended = /,\s*$/.test(rule) && !/\([^)]*$/.test(rule);
  return glossary && !ended ? { kind: "words", glossary } : NONE;
}

/** Markdown that explains `word`, given the line's text before it. */
export function helpFor(before: string, word: string): string | undefined {
  const place = placeAt(before);
  if (place.kind === "words") return lookUp(place.glossary, word);
  if (place.kind !== "permissions") return undefined;
  const letters = word.match(/[pPcC]?[iuU]?x|./g) ?? [];
  if (!letters.every((letter) => lookUp(PERMISSIONS, letter))) return undefined;
  return letters.map((letter) => `\`${letter}\` ${PERMISSIONS[letter]}`).join("\n\n");
}

export interface Reference {
  kind: "include" | "variable";
  name: string;
  /** Zero-based, with `end` just past the name. */
  start: number;
  end: number;
}

/** The included files and the variables that a line names. */
export function referencesIn(line: string): Reference[] {
  const include = /^(\s*(?:#?include(?:\s+if\s+exists)?|abi)\s*<)([^>]+)>/.exec(line);
  if (include) {
    const [, lead = "", name = ""] = include;
    return [{ kind: "include", name, start: lead.length, end: lead.length + name.length }];
  }
  return [...line.matchAll(/@\{(\w+)\}/g)].map(({ 0: whole, 1: name = "", index }) => ({
    kind: "variable",
    name,
    start: index,
    end: index + whole.length,
  }));
}
