import { Stack } from "@mantine/core";
import type { Source, Span } from "@/shared/api/schema";
import { Block, Hint } from "@/shared/ui/text";

export const placeOf = ({ file, line }: Span) => `${file}, line ${line}`;

interface Props {
  source: Source;
  /** The include line that brought the rule in. */
  via?: Source | null;
}

/** A rule as written, above where it stands. */
export function Rule({ source, via }: Props) {
  return (
    <Stack gap={2}>
      <Block>{source.text.trim()}</Block>
      <Hint>
        {placeOf(source)}
        {via && `, included on line ${via.line}`}
      </Hint>
    </Stack>
  );
}
