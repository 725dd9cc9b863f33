import { Anchor, Box, Button, FileButton, Group } from "@mantine/core";
import { IconX } from "@tabler/icons-react";
import { useRef } from "react";
import type { TrailEntryOut, TrailVerification } from "@/shared/api/schema";
import { count } from "@/shared/lib/format";
import { useUrlState } from "@/shared/lib/url-state";
import { useAccess } from "@/shared/session/access";
import { PagedTable } from "@/shared/ui/data-table";
import { SearchFilter } from "@/shared/ui/filters";
import { Notice } from "@/shared/ui/notice";
import { Page } from "@/shared/ui/page";
import { Panel } from "@/shared/ui/panel";
import { Empty, ErrorNotice } from "@/shared/ui/states";
import { Block, Dim, Hint, Sentence } from "@/shared/ui/text";
import { ExactTime } from "@/shared/ui/time";
import { useExportHead, useTrail, useVerifyTrail } from "./api";

const FILTERS = ["actor", "action"] as const;

function Verdict({ intact, entries, head_checked, problem }: TrailVerification) {
  if (!intact) {
    return (
      <Notice tone="bad" title="The trail has been altered">
        <Sentence>{problem ?? ""}</Sentence>
      </Notice>
    );
  }
  return (
    <Notice
      tone={head_checked ? "good" : "info"}
      title={`The chain of ${count(entries, "entry", "entries")} is intact`}
    >
      {head_checked
        ? "It still holds the exported head, so nothing up to that entry was removed."
        : "Entries cut off the end would not show. Verify against an exported head to rule that out."}
    </Notice>
  );
}

function Detail({ name, value }: { name: string; value: unknown }) {
  if (typeof value !== "object" || value === null) {
    return (
      <Hint>
        {name}: {String(value)}
      </Hint>
    );
  }
  return (
    <Box component="details" fz="xs" c="dimmed">
      <summary>{name}</summary>
      <Block>{JSON.stringify(value, null, 2)}</Block>
    </Box>
  );
}

const detailsOf = ({ details }: TrailEntryOut) =>
  Object.entries(details).map(([name, value]) => (
    <Detail key={name} name={name.replaceAll("_", " ")} value={value} />
  ));

export function TrailPage() {
  const { isPlatformAdmin } = useAccess();
  const [url, update] = useUrlState();
  const verify = useVerifyTrail();
  const exportHead = useExportHead();
  const forgetFile = useRef<() => void>(null);
  const filterBy = (name: (typeof FILTERS)[number]) => (entry: TrailEntryOut) => (
    <Anchor
      component="button"
      onClick={() => void update({ [name]: entry[name], page: undefined })}
    >
      {entry[name]}
    </Anchor>
  );
  const actions = (
    <>
      <Button variant="default" onClick={() => exportHead.mutate()}>
        Export head
      </Button>
      <FileButton
        resetRef={forgetFile}
        onChange={(file) => {
          if (file) verify.mutate(file);
          forgetFile.current?.();
        }}
      >
        {(props) => (
          <Button variant="default" {...props}>
            Verify against a head…
          </Button>
        )}
      </FileButton>
      <Button loading={verify.isPending} onClick={() => verify.mutate(null)}>
        Verify
      </Button>
    </>
  );
  return (
    <Page
      title="Trail"
      description="Who did what. Each entry is chained to the one before it."
      actions={isPlatformAdmin && actions}
    >
      <ErrorNotice error={verify.error ?? exportHead.error} />
      {verify.data && <Verdict {...verify.data} />}
      <Group gap="xs">
        <SearchFilter label="Search subjects" />
        {FILTERS.filter((name) => url[name]).map((name) => (
          <Button
            key={name}
            variant="light"
            aria-label={`Stop filtering by ${name} ${url[name]}`}
            rightSection={<IconX size={14} />}
            onClick={() => void update({ [name]: undefined, page: undefined })}
          >
            {url[name]}
          </Button>
        ))}
      </Group>
      <Panel flush>
        <PagedTable
          query={useTrail()}
          rowKey={(entry) => entry.sequence}
          empty={<Empty title="No entry matches" />}
          columns={[
            { title: "No.", tight: true, cell: (entry) => <Dim>{entry.sequence}</Dim> },
            { title: "When", tight: true, cell: (entry) => <ExactTime at={entry.at} /> },
            { title: "Who", tight: true, cell: filterBy("actor") },
            { title: "Action", tight: true, cell: filterBy("action") },
            { title: "Subject", cell: (entry) => <Box miw={200}>{entry.subject}</Box> },
            { title: "Details", cell: detailsOf },
          ]}
        />
      </Panel>
    </Page>
  );
}
