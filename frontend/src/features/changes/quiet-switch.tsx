import { Checkbox } from "@mantine/core";
import { useUrlState } from "@/shared/lib/url-state";

export function QuietSwitch({ label }: { label: string }) {
  const [{ quiet }, update] = useUrlState();
  return (
    <Checkbox
      size="xs"
      label={label}
      checked={quiet === "1"}
      onChange={({ currentTarget }) =>
        void update({
          quiet: currentTarget.checked ? "1" : undefined,
          page: undefined,
          revisions: undefined,
        })
      }
    />
  );
}
