import { Button, type ButtonProps, Stack, Tooltip } from "@mantine/core";
import { Sentence } from "./text";

interface Props extends ButtonProps {
  /** What stands in the way. With any reason the button is off, and says why. */
  missing?: (string | false | null | undefined)[];
  type?: "button" | "submit";
  "aria-label"?: string;
  onClick?: () => void;
}

export function GuardedButton({ missing = [], onClick, ...button }: Props) {
  const reasons = missing.filter((reason) => typeof reason === "string");
  const off = reasons.length > 0;
  return (
    <Tooltip
      disabled={!off}
      label={
        <Stack gap={6}>
          {reasons.map((reason) => (
            <div key={reason}>
              <Sentence>{reason}</Sentence>
            </div>
          ))}
        </Stack>
      }
    >
      {/* Not `disabled`: the keyboard must still reach the button to read the reasons. */}
      <Button
        {...button}
        data-disabled={off || undefined}
        aria-disabled={off}
        onClick={(event) => (off ? event.preventDefault() : onClick?.())}
      />
    </Tooltip>
  );
}
