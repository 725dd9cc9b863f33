import { Group, Skeleton, Table } from "@mantine/core";
import { useInViewport } from "@mantine/hooks";
import type { MatrixCell, MatrixRow, RevisionRef } from "@/shared/api/schema";
import { hasVisibleFindings, SeverityBadges } from "@/shared/policy/finding-list";
import { RevisionLink } from "@/shared/policy/references";
import { UNDECIDED } from "@/shared/policy/statuses";
import { Pager } from "@/shared/ui/data-table";
import { SearchFilter } from "@/shared/ui/filters";
import { TextLink } from "@/shared/ui/links";
import { Page } from "@/shared/ui/page";
import { Panel, Row } from "@/shared/ui/panel";
import { Empty, ErrorNotice, Loaded } from "@/shared/ui/states";
import { StatusBadge } from "@/shared/ui/status-badge";
import { Hint, Tag } from "@/shared/ui/text";
import { useCounts, useMatrix } from "./api";

const MAX_HOSTS = 20;

function Outcome({ complete, not_analysed, counts }: MatrixCell) {
  const whole = complete && not_analysed.length === 0;
  return (
    <Group gap={4}>
      {!complete && <StatusBadge {...UNDECIDED} />}
      {hasVisibleFindings(counts) && <SeverityBadges counts={counts} />}
      {not_analysed.length > 0 && (
        <StatusBadge
          label="Partly analysed"
          tone="unknown"
          meaning={`Not analysed: ${not_analysed.join(", ")}`}
        />
      )}
      {whole && !hasVisibleFindings(counts) && (
        <StatusBadge
          label={counts.implicit > 0 ? "Only implicit" : "No conflicts"}
          tone={counts.implicit > 0 ? "neutral" : "good"}
        />
      )}
    </Group>
  );
}

/** Each row is an analysis, so it is asked for only once it is in sight. */
function ContainerRow({ row, hosts }: { row: MatrixRow; hosts: RevisionRef[] }) {
  const { ref, inViewport } = useInViewport<HTMLTableRowElement>();
  const counts = useCounts(
    row.revision.id,
    hosts.map(({ id }) => id),
    inViewport,
  );
  const cell = (host: RevisionRef) => {
    const found = counts.data?.find(({ host_revision_id }) => host_revision_id === host.id);
    return (
      <Table.Td key={host.id} miw={150}>
        <Group gap={6}>
          {found ? (
            <TextLink
              to="/matrix/$id/$hostId"
              params={{ id: row.revision.id, hostId: host.id }}
              underline="never"
            >
              <Outcome {...found} />
            </TextLink>
          ) : (
            <Skeleton h={22} w={100} radius="xl" />
          )}
          {row.bound_under.includes(host.profile.id) && <Tag>Bound</Tag>}
        </Group>
      </Table.Td>
    );
  };
  return (
    <Table.Tr ref={ref}>
      <Table.Th scope="row" fw={500} miw={200}>
        <RevisionLink revision={row.revision} />
      </Table.Th>
      {counts.error ? (
        <Table.Td colSpan={hosts.length}>
          <ErrorNotice error={counts.error} retry={counts.refetch} />
        </Table.Td>
      ) : (
        hosts.map(cell)
      )}
    </Table.Tr>
  );
}

export function MatrixPage() {
  return (
    <Page
      title="Matrix"
      description="The newest revision of each container profile against each host profile. A cell opens its report."
    >
      <Group gap="sm">
        <SearchFilter label="Search container profiles" />
        <SearchFilter name="hosts" label="Search host profiles" />
      </Group>
      <Panel flush>
        <Loaded query={useMatrix()}>
          {({ hosts, items, total }) =>
            hosts.length === 0 || total === 0 ? (
              <Empty title={`No ${total === 0 ? "container" : "host"} profile to compare`}>
                Create or import one under Profiles, or widen the search.
              </Empty>
            ) : (
              <>
                <Table.ScrollContainer minWidth={420} type="native">
                  <Table withColumnBorders>
                    <Table.Thead>
                      <Table.Tr>
                        <Table.Th>Container profile</Table.Th>
                        {hosts.map((host) => (
                          <Table.Th key={host.id} scope="col">
                            <RevisionLink revision={host} />
                          </Table.Th>
                        ))}
                      </Table.Tr>
                    </Table.Thead>
                    <Table.Tbody>
                      {items.map((row) => (
                        <ContainerRow key={row.revision.id} row={row} hosts={hosts} />
                      ))}
                    </Table.Tbody>
                  </Table>
                </Table.ScrollContainer>
                <Pager total={total} />
                {hosts.length === MAX_HOSTS && (
                  <Row>
                    <Hint>
                      Only the first {MAX_HOSTS} host profiles are shown. Search for others.
                    </Hint>
                  </Row>
                )}
              </>
            )
          }
        </Loaded>
      </Panel>
    </Page>
  );
}
