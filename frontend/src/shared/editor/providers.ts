import { editor, languages, MarkerSeverity, Range } from "monaco-editor/editor";
import { helpFor, placeAt, referencesIn } from "./assistance";
import type { EditorProps, Extent, Marker, QuickFix } from "./types";

/** Monaco's providers are global, so each finds its editor's present props through the model. */
export const propsOf = new WeakMap<editor.ITextModel, EditorProps>();

const SEVERITIES = {
  error: MarkerSeverity.Error,
  warning: MarkerSeverity.Warning,
  note: MarkerSeverity.Info,
};

const toRange = (at: Extent) => new Range(at.line, at.column, at.end_line, at.end_column);

export const toEdits = (fix: QuickFix) =>
  fix.edits.map((edit) => ({ range: toRange(edit), text: edit.text }));

export const toMarkerData = (marker: Marker): editor.IMarkerData => ({
  ...toRange(marker),
  severity: SEVERITIES[marker.severity],
  message: marker.message,
});

export function referenceAt(model: editor.ITextModel, line: number, column: number) {
  return referencesIn(model.getLineContent(line)).find(
    ({ start, end }) => start < column && column <= end + 1,
  );
}

export const completion: languages.CompletionItemProvider = {
  triggerCharacters: ["<", "{", "/"],
  provideCompletionItems(model, { lineNumber, column }, context) {
    const line = model.getLineContent(lineNumber);
    const place = placeAt(line.slice(0, column - 1));
    const names = propsOf.get(model)?.names;
    const back = (length: number) => new Range(lineNumber, column - length, lineNumber, column);
    const closing = (mark: string) => (line[column - 1] === mark ? "" : mark);

    if (place.kind === "include") {
      const suggestions = (names?.includes ?? []).map((path) => ({
        label: path,
        kind: languages.CompletionItemKind.File,
        insertText: path + closing(">"),
        range: back(place.typed.length),
      }));
      return { suggestions };
    }
    if (place.kind === "variable") {
      const suggestions = (names?.variables ?? []).map(({ name, values }) => ({
        label: name,
        kind: languages.CompletionItemKind.Variable,
        detail: values.join(" "),
        insertText: name.slice(0, -1) + closing("}"),
        range: back(place.typed.length + "@{".length),
      }));
      return { suggestions };
    }
    if (!("glossary" in place) || context.triggerCharacter) return { suggestions: [] };
    const suggestions = Object.entries(place.glossary).map(([word, help]) => ({
      label: word,
      kind: languages.CompletionItemKind.Keyword,
      documentation: { value: help },
      insertText: word,
      range: back(model.getWordUntilPosition({ lineNumber, column }).word.length),
    }));
    return { suggestions };
  },
};

/** Indented as a code block, so that nothing in a profile is read as Markdown. */
const verbatim = (lines: string[]) => lines.join("\n").replaceAll(/^/gm, "    ");

export const hover: languages.HoverProvider = {
  provideHover(model, position) {
    const { names, onFollow } = propsOf.get(model) ?? {};
    const reference = referenceAt(model, position.lineNumber, position.column);
    if (reference) {
      const variable = names?.variables.find(({ name }) => name === `@{${reference.name}}`);
      const contents = [
        variable && verbatim(variable.values),
        onFollow && "F12 or Ctrl+click shows where this is defined.",
      ];
      return { contents: contents.flatMap((value) => (value ? [{ value }] : [])) };
    }
    const word = model.getWordAtPosition(position);
    if (!word) return null;
    const before = model.getLineContent(position.lineNumber).slice(0, word.startColumn - 1);
    const value = helpFor(before, word.word);
    return value ? { contents: [{ value }] } : null;
  },
};

export const quickFixes: languages.CodeActionProvider = {
  provideCodeActions(model, range) {
    const marks = propsOf.get(model)?.marks;
    // A fix for an earlier text would cut into the wrong lines.
    const markers = marks?.text === model.getValue() ? marks.markers : [];
    const actions = markers
      .filter(
        ({ line, end_line }) => line <= range.endLineNumber && range.startLineNumber <= end_line,
      )
      .flatMap((marker) =>
        marker.fixes.map((fix) => ({
          title: fix.title,
          kind: "quickfix",
          diagnostics: [toMarkerData(marker)],
          edit: {
            edits: toEdits(fix).map((textEdit) => ({
              resource: model.uri,
              versionId: model.getVersionId(),
              textEdit,
            })),
          },
        })),
      );
    return { actions, dispose() {} };
  },
};
