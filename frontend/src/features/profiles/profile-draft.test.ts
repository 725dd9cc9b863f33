import { expect, test } from "vitest";
import { revision } from "@/testing/samples";
import { mergeEdits } from "./profile-draft";

const base = revision(1, "a\nb\nc\n");
const draft = (text, libraryId = "starter") => ({ text, libraryId, baseNumber: 1 });

test("edits of different lines are both kept", () => {
  const merged = mergeEdits(draft("A\nb\nc\n"), base, revision(2, "a\nb\nC\n", "debian"));
  expect(merged).toEqual({ text: "A\nb\nC\n", libraryId: "debian", baseNumber: 2 });
});

test("edits of one line are both kept, between markers", () => {
  const merged = mergeEdits(draft("a\nmine\nc\n", "own"), base, revision(2, "a\ntheirs\nc\n"));
  expect(merged.text).toBe("a\n<<<<<<< your draft\nmine\n=======\ntheirs\n>>>>>>> revision 2\nc\n");
  expect(merged.libraryId).toBe("own");
});
