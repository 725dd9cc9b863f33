import { act, renderHook } from "@testing-library/react";
import { afterEach, expect, test, vi } from "vitest";
import { useDraft } from "./draft";

const open = (owner = "ann") => renderHook(() => useDraft(owner, "app")).result;
const KEY = "stockade.draft.ann.app";

afterEach(() => {
  vi.unstubAllGlobals();
  localStorage.clear();
  sessionStorage.clear();
});

test("a draft outlives its tab, for its owner alone", () => {
  const first = open();
  act(() => first.current.keep("text"));
  sessionStorage.clear();
  expect(open().current.draft).toBe("text");
  expect(open("bob").current.draft).toBeUndefined();
});

test("two tabs on one profile keep their own drafts", () => {
  const first = open();
  act(() => first.current.keep("mine"));
  localStorage.setItem(KEY, '"the other tab\'s"');
  const reloaded = open();
  expect(reloaded.current.draft).toBe("mine");
  act(() => reloaded.current.discard());
  expect(localStorage.getItem(KEY)).toBe('"the other tab\'s"');
});

test("a full storage is reported, and the text stays", () => {
  const draft = open();
  vi.stubGlobal("localStorage", {
    setItem() {
      throw new DOMException("full", "QuotaExceededError");
    },
  });
  act(() => draft.current.keep("text"));
  expect(draft.current).toMatchObject({ draft: "text", stored: false });
});
