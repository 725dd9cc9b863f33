import { Stack, Switch } from "@mantine/core";
import { useAccess } from "@/shared/session/access";
import { Panel } from "@/shared/ui/panel";
import { ErrorNotice, Loaded } from "@/shared/ui/states";
import { useEditSettings, useSettings } from "./api";

export function ReviewSettings() {
  const lacking = useAccess().lacksOnPlatform("admin");
  const settings = useSettings();
  const edit = useEditSettings();
  return (
    <Stack maw={560}>
      <Panel title="Self-approval" hint={lacking}>
        <Loaded query={settings}>
          {(current) => (
            <Switch
              label="Let authors approve their own changes"
              description="For an install that one person runs. The trail marks each such approval."
              disabled={lacking !== undefined}
              checked={(edit.isPending ? edit.variables.body : current).allow_self_approval}
              onChange={({ currentTarget }) =>
                edit.mutate({ body: { ...current, allow_self_approval: currentTarget.checked } })
              }
            />
          )}
        </Loaded>
      </Panel>
      <ErrorNotice error={edit.error} />
    </Stack>
  );
}
