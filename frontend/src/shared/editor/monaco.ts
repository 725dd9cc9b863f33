import { useComputedColorScheme } from "@mantine/core";
import { editor, languages } from "monaco-editor/editor";
// oxlint-disable-next-line import/default -- Vite supplies the default export of a `?worker`.
import EditorWorker from "monaco-editor/editor/editor.worker?worker";
import "monaco-editor/features/register.all";
import { useLayoutEffect } from "react";
import { configuration, grammar } from "./grammar";
import { completion, hover, quickFixes } from "./providers";
import { THEMES } from "./themes";

export const LANGUAGE = "apparmor";

self.MonacoEnvironment = { getWorker: () => new EditorWorker() };

languages.register({ id: LANGUAGE });
languages.setLanguageConfiguration(LANGUAGE, configuration);
languages.setMonarchTokensProvider(LANGUAGE, grammar);
languages.registerCompletionItemProvider(LANGUAGE, completion);
languages.registerHoverProvider(LANGUAGE, hover);
languages.registerCodeActionProvider(LANGUAGE, quickFixes);
for (const [scheme, theme] of Object.entries(THEMES)) editor.defineTheme(scheme, theme);

const FONT = "'JetBrains Mono Variable', ui-monospace, monospace";
// Monaco measures characters once; a font that arrives later would misplace the underlines.
void document.fonts.load(`13px ${FONT}`).then(() => editor.remeasureFonts());

export const OPTIONS: editor.IEditorOptions = {
  automaticLayout: true,
  fixedOverflowWidgets: true,
  fontFamily: FONT,
  fontSize: 13,
  lineHeight: 21,
  lineNumbersMinChars: 4,
  hideCursorInOverviewRuler: true,
  links: false,
  renderFinalNewline: "on",
  minimap: { enabled: false },
  overviewRulerBorder: false,
  padding: { top: 8, bottom: 8 },
  scrollBeyondLastLine: false,
  scrollbar: { alwaysConsumeMouseWheel: false, useShadows: false },
  stickyScroll: { enabled: false },
};

export function createModel(text: string): editor.ITextModel {
  const model = editor.createModel(text, LANGUAGE);
  model.setEOL(editor.EndOfLineSequence.LF);
  model.updateOptions({ tabSize: 2 });
  return model;
}

export function useEditorTheme(): void {
  const scheme = useComputedColorScheme("light", { getInitialValueInEffect: false });
  useLayoutEffect(() => editor.setTheme(scheme), [scheme]);
}
