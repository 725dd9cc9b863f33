import { screen } from "@testing-library/react";
import userEvent from "@testing-library/user-event";
import { expect, test } from "vitest";
import { fakeServer, refetchAll, show } from "@/testing/render";
import { NodesPage } from "./nodes-page";

const listOf = (connection) => ({
  total: 1,
  items: [{ id: "1", hostname: "web-01", labels: {}, connection, sync: "applied" }],
});

test("what an offline node last said is not shown as current", async () => {
  fakeServer({ "/nodes": listOf("offline") });
  show(<NodesPage />);
  expect(await screen.findByText("Applied when last seen")).toBeTruthy();
});

test("a list that can no longer be refreshed is marked as old", async () => {
  const answers = fakeServer({ "/nodes": listOf("connected") });
  show(<NodesPage />);
  await screen.findByText("web-01");
  delete answers["/nodes"];
  await refetchAll();
  const { textContent } = await screen.findByRole("alert");
  expect(textContent).toMatch(/^Out of date.*The server does not answer/);
});

test("a proxy's error page becomes a message, and trying again recovers", async () => {
  const answers = fakeServer({ "/nodes": new Response("<h1>Bad gateway</h1>", { status: 502 }) });
  show(<NodesPage />);
  await screen.findByText("The server answered with status 502.");
  answers["/nodes"] = { items: [], total: 0 };
  await userEvent.click(screen.getByRole("button", { name: "Try again" }));
  expect(await screen.findByText("No nodes yet")).toBeTruthy();
});

test("an author is told why they cannot enrol a node", async () => {
  fakeServer({ "/nodes": listOf("connected") });
  show(<NodesPage />);
  await userEvent.click(await screen.findByRole("button", { name: "Enrol a node" }));
  await screen.findByText("This needs the admin role.");
  expect(screen.queryByRole("dialog")).toBeNull();
});
