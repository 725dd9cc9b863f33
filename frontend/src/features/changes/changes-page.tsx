import { Group } from "@mantine/core";
import { oneOf, usePage, useUrlState } from "@/shared/lib/url-state";
import { useAccess } from "@/shared/session/access";
import { SearchFilter, SegmentFilter } from "@/shared/ui/filters";
import { GuardedLink } from "@/shared/ui/guarded-link";
import { Page } from "@/shared/ui/page";
import { Panel } from "@/shared/ui/panel";
import { Empty } from "@/shared/ui/states";
import { ChangeTable } from "./change-table";
import { STATES, WAITING } from "./states";

const FILTERS = {
  waiting: { label: "Waiting" },
  rolled_out: STATES.rolled_out,
  closed: STATES.closed,
};

export function ChangesPage() {
  const { lacks } = useAccess();
  const [{ q, state: asked }] = useUrlState();
  const filter = oneOf(FILTERS, asked);
  const state = filter === "waiting" ? WAITING : filter && [filter];
  return (
    <Page
      title="Changes"
      description="The only way to alter what nodes run: proposed, analysed, approved, rolled out."
      actions={
        <GuardedLink missing={[lacks("author")]} go={{ to: "/changes/new" }}>
          Propose a change
        </GuardedLink>
      }
    >
      <Group gap="sm">
        <SearchFilter label="Search changes" />
        <SegmentFilter name="state" label="State" options={FILTERS} />
      </Group>
      <Panel flush>
        <ChangeTable
          query={{ q, state, ...usePage().range }}
          empty={
            q || filter ? (
              <Empty title="No change matches" />
            ) : (
              <Empty title="No changes yet">
                Open a profile and propose it for some containers.
              </Empty>
            )
          }
        />
      </Panel>
    </Page>
  );
}
