import type { languages } from "monaco-editor/editor";
import { ARGUMENTS, FLAGS, QUALIFIERS, RULES } from "./vocabulary";

export const configuration: languages.LanguageConfiguration = {
  comments: { lineComment: "#" },
  brackets: [
    ["{", "}"],
    ["(", ")"],
  ],
  colorizedBracketPairs: [],
  wordPattern: /\w+/,
};

export const grammar: languages.IMonarchLanguage = {
  keywords: [...Object.keys(RULES), "else", "exists", "flags", "rlimit"],
  qualifiers: Object.keys(QUALIFIERS),
  constants: [FLAGS, ...Object.values(ARGUMENTS)].flatMap(Object.keys),
  variable: /[@]\{\w+\}/,
  tokenizer: {
    root: [
      [/#include\b/, "keyword"],
      [/#.*$/, "comment"],
      [/<[^>\s]+>/, "string"],
      [/"(?:[^"\\]|\\.)*"/, "string"],
      [/@variable(?=\s*[+?:]?=)|\$\{?\w+\}?/, "variable"],
      [/(?=\/|@variable)/, { token: "", next: "@path" }],
      [/\^[\w.-]+/, "type"],
      [/(profile|hat)(\s+)([\w.:-]+)/, ["keyword", "", "type"]],
      [/deny\b/, "deny"],
      [/(?:[rwalkm]|[pPcC]?[iuU]?x)+(?=\s*(?:,|->|$)|\s+[/@"])/, "permission"],
      [/-?\d+\b/, "number"],
      [
        /[\w.-]+/,
        { cases: { "@qualifiers": "keyword", "@keywords": "keyword", "@constants": "constant" } },
      ],
    ],
    path: [
      [/^(?!\/|@variable)/, { token: "", next: "@pop" }],
      [/@variable/, "variable"],
      [/(?=\s|,(?:\s|$))/, { token: "", next: "@pop" }],
      [/\*+|\?|\[[^\]\s]*\]|[{},]/, "glob"],
      [/\\.|./, "path"],
    ],
  },
};
