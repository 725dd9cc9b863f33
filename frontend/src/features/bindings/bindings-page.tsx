import { Group } from "@mantine/core";
import { LAYERS } from "@/shared/policy/statuses";
import { useAccess } from "@/shared/session/access";
import { SearchFilter, SegmentFilter } from "@/shared/ui/filters";
import { GuardedLink } from "@/shared/ui/guarded-link";
import { Page } from "@/shared/ui/page";
import { BindingTable } from "./binding-table";

export function BindingsPage() {
  const { lacks } = useAccess();
  return (
    <Page
      title="Bindings"
      description="Every host binding that matches a container applies. Of its container bindings, the highest priority wins."
      actions={
        <GuardedLink missing={[lacks("author")]} go={{ to: "/changes/new" }}>
          Propose a binding
        </GuardedLink>
      }
    >
      <Group gap="sm">
        <SearchFilter label="Search bindings" />
        <SegmentFilter name="layer" label="Layer" options={LAYERS} />
      </Group>
      <BindingTable />
    </Page>
  );
}
