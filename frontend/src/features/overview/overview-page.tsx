import { SimpleGrid, Stack, Text } from "@mantine/core";
import type { ReactNode } from "react";
import type { Overview } from "@/shared/api/schema";
import { CONNECTIONS, PROTECTIONS, SYNCS } from "@/shared/fleet/statuses";
import { count } from "@/shared/lib/format";
import { ButtonLink, TextLink } from "@/shared/ui/links";
import { Page } from "@/shared/ui/page";
import { Panel } from "@/shared/ui/panel";
import { Loaded } from "@/shared/ui/states";
import { Mono } from "@/shared/ui/text";
import { useOverview } from "./api";
import { Examples } from "./examples";
import { StateBar } from "./state-bar";

const sum = (counts: Record<string, number>) => Object.values(counts).reduce((a, b) => a + b, 0);

function Fleet({ containers, connections, sync }: Overview) {
  const { stopped: _stopped, ...running } = containers;
  return (
    <>
      <Panel
        title="Protection"
        hint={`${count(sum(running), "container")}, as read back from the kernel`}
      >
        {sum(running) > 0 ? (
          <StateBar statuses={PROTECTIONS} counts={running} to="/containers" filter="protection" />
        ) : (
          <Text c="dimmed">No node reports a running container.</Text>
        )}
      </Panel>
      <SimpleGrid cols={{ base: 1, md: 2 }}>
        <Panel title="Connection" hint={count(sum(connections), "node")}>
          <StateBar statuses={CONNECTIONS} counts={connections} to="/nodes" filter="connection" />
        </Panel>
        <Panel title="Policy on nodes" hint="As each node last reported">
          <StateBar statuses={SYNCS} counts={sync} to="/nodes" filter="sync" />
        </Panel>
      </SimpleGrid>
    </>
  );
}

function NextSteps() {
  return (
    <SimpleGrid cols={{ base: 1, md: 2 }}>
      <Panel title="Bring your own profiles">
        <Stack gap="sm" align="flex-start">
          <Text c="dimmed">
            Paste one and see its conflicts as you type, or import a whole <Mono>apparmor.d</Mono>.
          </Text>
          <ButtonLink variant="default" to="/profiles">
            Go to profiles
          </ButtonLink>
        </Stack>
      </Panel>
      <Panel title="Enrol a node">
        <Stack gap="sm" align="flex-start">
          <Text c="dimmed">Nothing is enforced until a node runs the agent. None does yet.</Text>
          <ButtonLink variant="default" to="/nodes">
            Go to nodes
          </ButtonLink>
        </Stack>
      </Panel>
    </SimpleGrid>
  );
}

export function OverviewPage({ changes, denials }: { changes: ReactNode; denials: ReactNode }) {
  function content(overview: Overview) {
    const hasNodes = sum(overview.connections) > 0;
    return (
      <>
        {hasNodes && <Fleet {...overview} />}
        {overview.bindings === 0 && <Examples />}
        {!hasNodes && <NextSteps />}
        {(overview.bindings > 0 || overview.changes_under_review > 0) && (
          <Panel
            flush
            title="Changes waiting"
            actions={
              <TextLink to="/changes" search={{ state: "waiting" }}>
                All{overview.changes_under_review > 0 && ` ${overview.changes_under_review}`}
              </TextLink>
            }
          >
            {changes}
          </Panel>
        )}
        {hasNodes && (
          <Panel flush title="Recent denials" actions={<TextLink to="/denials">All</TextLink>}>
            {denials}
          </Panel>
        )}
      </>
    );
  }
  return (
    <Page title="Overview">
      <Loaded query={useOverview()}>{content}</Loaded>
    </Page>
  );
}
