import { screen } from "@testing-library/react";
import { expect, test, vi } from "vitest";
import { fakeServer, show } from "@/testing/render";
import { revision } from "@/testing/samples";
import { MatrixPage } from "./matrix-page";

vi.mock("@mantine/hooks", async (original) => ({
  ...(await original()),
  useInViewport: () => ({ ref() {}, inViewport: true }),
}));

test.each([
  ["No conflicts", {}],
  ["Undecided", { complete: false }],
  ["Partly analysed", { not_analysed: ["dbus"] }],
])("a cell with no finding says only %s", async (words, more) => {
  const counts = { blocked: 0, partial: 0, broad: 0, implicit: 0 };
  fakeServer({
    "/matrix": {
      hosts: [revision(1)],
      items: [{ revision: revision(2), bound_under: [] }],
      total: 1,
    },
    "/revisions/r2/counts": [
      { host_revision_id: "r1", complete: true, not_analysed: [], counts, ...more },
    ],
  });
  show(<MatrixPage />);
  await screen.findByText(words);
  expect(screen.getByRole("cell").textContent).toBe(words);
});
