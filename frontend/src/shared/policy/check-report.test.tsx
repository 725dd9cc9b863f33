import { screen } from "@testing-library/react";
import userEvent from "@testing-library/user-event";
import { expect, test } from "vitest";
import { show } from "@/testing/render";
import { check, finding } from "@/testing/samples";
import { CheckReport } from "./check-report";

test("a whole analysis with no finding is clean", async () => {
  show(<CheckReport check={check()} />);
  expect(await screen.findByText("No conflicts")).toBeTruthy();
});

test.each([
  ["Undecided", { ...check(), complete: false }],
  ["Undecided", { complete: false, diagnostics: [], profiles: [] }],
  ["Undecided", check([], { complete: false })],
  ["Partly analysed", check([], { not_analysed: ["dbus"] })],
])("an analysis with a gap says %s and never looks clean", async (words, result) => {
  show(<CheckReport check={result} />);
  await screen.findByText(words);
  expect(screen.queryByText("No conflicts")).toBeNull();
});

test("broad findings are folded, and implicit ones hidden until asked for", async () => {
  const findings = [
    finding("implicit", "/proc/*/attr/current w,"),
    finding("broad", "/** rw,"),
    finding("partial", "/sys/** r,"),
    finding("blocked", "/proc/kcore r,"),
  ];
  const router = show(<CheckReport check={check(findings)} />);
  const cards = await screen.findAllByRole("article");
  expect(cards.map((card) => card.querySelector("pre").textContent)).toEqual([
    "/proc/kcore r,",
    "/sys/** r,",
  ]);

  await userEvent.click(screen.getByText("1 broad finding"));
  await screen.findByText("/** rw,");
  await userEvent.click(screen.getByRole("checkbox"));
  await screen.findByText("/proc/*/attr/current w,");
  expect(router.state.location.searchStr).toBe("?implicit=1");
});

test("a denial by default names the host that allows nothing", async () => {
  show(<CheckReport check={check([finding("blocked", "/a r,", { denied_by: [] })])} />);
  expect(await screen.findByText("No rule of host allows it")).toBeTruthy();
});
