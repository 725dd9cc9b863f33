import { expect, test } from "vitest";
import { helpFor, placeAt, referencesIn } from "./assistance";

test.each([
  ["  ", "capability"],
  ["  audit deny ", "network"],
  ["  priority=-5 ca", "capability"],
  ["  capability chown ", "sys_admin"],
  ["\tdeny network inet ", "stream"],
  ["  signal (send, ", "receive"],
  ["profile a flags=(complain, ", "attach_disconnected"],
  ["  owner @{HOME}/{a,b} ", "ix"],
  ['  "/with space" r', "r"],
])("after %j it offers %s", (before, word) => {
  expect(placeAt(before).glossary).toHaveProperty(word);
});

test.each(["  # capability ", "  /etc/pass", "  capability chown,", "  /a r,", "  constructor "])(
  "after %j it offers nothing",
  (before) => expect(placeAt(before)).toEqual({ kind: "none" }),
);

test("includes and variables are completed from what is typed so far", () => {
  expect(placeAt("#include <abstractions/ba")).toEqual({
    kind: "include",
    typed: "abstractions/ba",
  });
  expect(placeAt("  include if exists <")).toEqual({ kind: "include", typed: "" });
  expect(placeAt("  /a/@{HO")).toEqual({ kind: "variable", typed: "HO" });
});

test("help depends on where the word stands", () => {
  expect(helpFor("  capability ", "kill")).toMatch(/^Signal/);
  expect(helpFor("profile a flags=(", "kill")).toMatch(/^Kills/);
  expect(helpFor("  /usr/bin/", "kill")).toBeUndefined();
});

test("permissions are explained one by one", () => {
  expect(helpFor("  /bin/sh ", "mrPix").match(/^`\w+`/gm)).toEqual(["`m`", "`r`", "`Pix`"]);
  expect(helpFor("  /bin/sh ", "rz")).toBeUndefined();
});

test("references carry their place in the line", () => {
  expect(referencesIn("  include <a/b>")).toEqual([
    { kind: "include", name: "a/b", start: 11, end: 14 },
  ]);
  expect(referencesIn("@{PROC}/@{pid} r,").map(({ name, start }) => [name, start])).toEqual([
    ["PROC", 0],
    ["pid", 8],
  ]);
});
