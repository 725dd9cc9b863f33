import { ButtonLink } from "@/shared/ui/links";
import { Empty, ErrorNotice } from "@/shared/ui/states";

export const NotFound = () => (
  <Empty
    title="There is no page at this address"
    action={<ButtonLink to="/">Overview</ButtonLink>}
  />
);

export const Crashed = ({ error }: { error: unknown }) => (
  <ErrorNotice title="This page failed" error={error} retry={() => window.location.reload()} />
);
