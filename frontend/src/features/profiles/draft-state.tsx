import { Text } from "@mantine/core";

interface Props {
  unsaved: boolean;
  stored: boolean;
  /** What to say when nothing is unsaved. */
  children?: string;
}

export function DraftState({ unsaved, stored, children }: Props) {
  const kept = stored
    ? "Unsaved draft, kept in this browser"
    : "This browser has no room for the draft. Save before you leave.";
  return (
    <Text component="output" size="xs" flex={1} c={stored ? "dimmed" : "var(--bad)"}>
      {unsaved ? kept : children}
    </Text>
  );
}
