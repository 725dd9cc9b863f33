import { Checkbox, Group, SimpleGrid, Stack, TextInput } from "@mantine/core";
import { useInputState } from "@mantine/hooks";
import { useState } from "react";
import type { ImportedFile, ProfileImport } from "@/shared/api/schema";
import { count } from "@/shared/lib/format";
import { upload } from "@/shared/lib/upload";
import { LibrarySelect } from "@/shared/policy/library-select";
import { LibraryLink } from "@/shared/policy/references";
import { placeOf } from "@/shared/policy/rule";
import { useAccess } from "@/shared/session/access";
import { DataTable } from "@/shared/ui/data-table";
import { FilePicker } from "@/shared/ui/file-picker";
import { GuardedButton } from "@/shared/ui/guarded-button";
import { TextLink } from "@/shared/ui/links";
import { Page } from "@/shared/ui/page";
import { Fold, Panel } from "@/shared/ui/panel";
import { Empty, ErrorNotice } from "@/shared/ui/states";
import { type Status, StatusBadge } from "@/shared/ui/status-badge";
import { Hint, Sentence } from "@/shared/ui/text";
import { useImportProfiles } from "./api";
import { type Destination, DestinationFields } from "./destination";

const RESULTS: Record<ImportedFile["result"], Status> = {
  failed: { label: "Failed", tone: "bad" },
  skipped: { label: "Skipped", tone: "warn" },
  created: { label: "Created", tone: "good" },
  updated: { label: "Updated", tone: "good" },
  unchanged: { label: "Unchanged", tone: "neutral" },
  library: { label: "In the library", tone: "neutral" },
};

export function ImportPage() {
  const { lacks } = useAccess();
  const [files, setFiles] = useState<File[]>([]);
  const [to, setTo] = useState<Destination>({ layer: "container" });
  const [libraryId, setLibraryId] = useState("");
  const [libraryName, setLibraryName] = useInputState("Imported");
  const [updateExisting, setUpdateExisting] = useInputState(false);
  const importing = useImportProfiles();
  const fields = {
    ...to,
    library_version_id: libraryId || undefined,
    library_name: libraryName.trim() || undefined,
    update_existing: updateExisting,
  };
  return (
    <Page
      title="Import profiles"
      parent={<TextLink to="/profiles">Profiles</TextLink>}
      description="Single files, or a folder or tarball of apparmor.d. Importing alters no node."
    >
      <Panel>
        <Stack gap="sm">
          <FilePicker files={files} onChange={setFiles} />
          <SimpleGrid cols={{ base: 1, md: 3 }} verticalSpacing="sm">
            <DestinationFields value={to} onChange={setTo} />
            <LibrarySelect
              label="Includes come from"
              none="The upload, or else the starter library"
              value={libraryId}
              onChange={setLibraryId}
            />
            {!libraryId && (
              <TextInput
                label="Keep the upload's includes as the library"
                value={libraryName}
                onChange={setLibraryName}
              />
            )}
          </SimpleGrid>
          <Group justify="space-between">
            <Checkbox
              label="Add a revision where a profile of the same name exists"
              checked={updateExisting}
              onChange={setUpdateExisting}
            />
            <GuardedButton
              missing={[lacks("author"), files.length === 0 && "Choose what to import."]}
              loading={importing.isPending}
              onClick={() => importing.mutate(upload(fields, files))}
            >
              Import
            </GuardedButton>
          </Group>
        </Stack>
      </Panel>
      <ErrorNotice title="The import failed" error={importing.error} />
      {importing.data && <Results {...importing.data} />}
    </Page>
  );
}

function Results({ files, library }: ProfileImport) {
  const groups = Object.entries(RESULTS)
    .map(([result, status]) => ({
      result,
      status,
      members: files.filter((file) => file.result === result),
    }))
    .filter(({ members }) => members.length > 0);
  return (
    <Panel
      flush
      title="Result"
      hint={
        library && (
          <>
            Includes are in <LibraryLink version={library.version} />.
          </>
        )
      }
    >
      {files.length === 0 && <Empty title="The upload held no files" />}
      {groups.map(({ result, status, members }) => (
        <Fold
          key={result}
          startOpen={result !== "library" && (result === "failed" || members.length <= 20)}
          summary={
            <>
              <StatusBadge {...status} /> {count(members.length, "file")}
            </>
          }
        >
          <DataTable
            items={members}
            rowKey={(file) => file.path}
            columns={[
              {
                title: "File",
                cell: ({ path, profile_id: id }) =>
                  id ? (
                    <TextLink to="/profiles/$id" params={{ id }}>
                      {path}
                    </TextLink>
                  ) : (
                    path
                  ),
              },
              members.some((file) => file.detail || file.diagnostics.length > 0) && {
                title: "Detail",
                cell: ({ detail, diagnostics }) => (
                  <>
                    <Sentence>{detail}</Sentence>
                    {diagnostics.map((each, index) => (
                      <Hint key={index}>
                        {placeOf(each)}: <Sentence>{each.message}</Sentence>
                      </Hint>
                    ))}
                  </>
                ),
              },
            ]}
          />
        </Fold>
      ))}
    </Panel>
  );
}
