import { Anchor, Box } from "@mantine/core";
import { type ReactNode, useState } from "react";

const STEP = 100;

interface Props<Item> {
  items: Item[];
  limit: number;
  /** Among a panel's rows, the button is padded as they are. */
  inRows?: boolean;
  children: (item: Item, index: number) => ReactNode;
}

/** The first few of a list, and the rest on request. */
export function Few<Item>({ items, limit, inRows, children }: Props<Item>) {
  const [shown, setShown] = useState(limit);
  const rest = items.length - shown;
  return (
    <>
      {items.slice(0, shown).map(children)}
      {rest > 0 && (
        <Box px={inRows ? "md" : 0} py={inRows ? "xs" : 0} fz="xs">
          <Anchor component="button" type="button" onClick={() => setShown(shown + STEP)}>
            {rest > STEP ? `Show ${STEP} of ${rest.toLocaleString()} more` : `Show ${rest} more`}
          </Anchor>
        </Box>
      )}
    </>
  );
}
