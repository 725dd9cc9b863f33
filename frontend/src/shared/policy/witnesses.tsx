import type { Finding } from "@/shared/api/schema";
import { Few } from "@/shared/ui/few";
import { Mono } from "@/shared/ui/text";

export function Witnesses({ witnesses }: Pick<Finding, "witnesses">) {
  return (
    <div>
      <Few items={witnesses} limit={3}>
        {(witness, index) => (
          <div key={index}>
            <Mono>{witness.text}</Mono>
          </div>
        )}
      </Few>
    </div>
  );
}
