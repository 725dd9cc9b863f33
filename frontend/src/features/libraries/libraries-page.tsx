import { Group } from "@mantine/core";
import type { LibraryOut } from "@/shared/api/schema";
import { useLibraries } from "@/shared/policy/api";
import { LibraryLink } from "@/shared/policy/references";
import { useAccess } from "@/shared/session/access";
import { DataTable } from "@/shared/ui/data-table";
import { DialogButton } from "@/shared/ui/form-dialog";
import { Page } from "@/shared/ui/page";
import { Panel } from "@/shared/ui/panel";
import { Loaded } from "@/shared/ui/states";
import { Tag } from "@/shared/ui/text";
import { Time } from "@/shared/ui/time";
import { AddLibrary } from "./add-library";
import { describeOrigin, STARTER_NOTE } from "./origin";

export function LibrariesPage() {
  const missing = [useAccess().lacksOnPlatform("author")];
  const libraries = useLibraries();
  const dialog = (name?: string) => (close: () => void) => (
    <AddLibrary
      name={name}
      onClose={() => {
        close();
        // A node's files arrive after the request that asked for them.
        void libraries.refetch();
      }}
    />
  );
  const panel = ({ id, name, is_starter, versions }: LibraryOut) => (
    <Panel
      key={id}
      flush
      title={
        <Group gap="xs" component="span">
          {name} {is_starter && <Tag>Built in</Tag>}
        </Group>
      }
      hint={is_starter && STARTER_NOTE}
      actions={
        !is_starter && (
          <DialogButton variant="default" size="xs" missing={missing} dialog={dialog(name)}>
            New version
          </DialogButton>
        )
      }
    >
      <DataTable
        items={versions}
        rowKey={(version) => version.id}
        columns={[
          { title: "Version", cell: (version) => <LibraryLink version={version} /> },
          { title: "Files", cell: (version) => version.file_count },
          { title: "Origin", cell: describeOrigin },
          { title: "By", cell: (version) => version.author },
          { title: "Added", tight: true, cell: (version) => <Time at={version.created_at} /> },
        ]}
      />
    </Panel>
  );
  return (
    <Page
      title="Libraries"
      description="The files that profiles include. Each revision keeps the library version that it was saved with."
      actions={
        <DialogButton missing={missing} dialog={dialog()}>
          Add a library
        </DialogButton>
      }
    >
      <Loaded query={libraries}>{({ items }) => items.map(panel)}</Loaded>
    </Page>
  );
}
