import { Button, Radio, Stack, Textarea, TextInput } from "@mantine/core";
import { useInputState } from "@mantine/hooks";
import { useState } from "react";
import type { ChangeOut, ReportFinding, WaiverOut, WaiverScope } from "@/shared/api/schema";
import { useAccess } from "@/shared/session/access";
import { PagedTable } from "@/shared/ui/data-table";
import { FormDialog } from "@/shared/ui/form-dialog";
import { TextLink } from "@/shared/ui/links";
import { Notice } from "@/shared/ui/notice";
import { Panel } from "@/shared/ui/panel";
import { Empty, ErrorNotice } from "@/shared/ui/states";
import { Block, Mono } from "@/shared/ui/text";
import { Time } from "@/shared/ui/time";
import { about, useWaive, useWaivers, useWithdrawWaiver } from "./api";

interface Props {
  change: ChangeOut;
  combinationId: string;
  finding: ReportFinding;
  onClose: () => void;
}

export function WaiveDialog({ change, combinationId, finding, onClose }: Props) {
  const notApprover = useAccess().lacks("approver", change.team_id);
  const [reason, setReason] = useInputState("");
  const [days, setDays] = useInputState("30");
  const [scope, setScope] = useState<WaiverScope>("change");
  const waive = useWaive();
  const body = {
    combination_id: combinationId,
    fingerprint: finding.fingerprint,
    reason,
    scope,
    expires_in_days: +days,
  };
  return (
    <FormDialog
      title="Waive this finding"
      submitLabel="Waive"
      mutation={waive}
      onSubmit={() => waive.mutate({ params: about(change), body }, { onSuccess: onClose })}
      onClose={onClose}
    >
      <Block>{finding.rule.text.trim()}</Block>
      <Textarea
        label="Reason"
        description="The host still denies the access. A waiver only lets the change be approved."
        required
        autosize
        minRows={2}
        data-autofocus
        value={reason}
        onChange={setReason}
      />
      <Radio.Group
        label="Applies to"
        value={scope}
        onChange={(value) => setScope(value as WaiverScope)}
      >
        <Stack gap="xs" mt={6}>
          <Radio value="change" label="This change" />
          <Radio
            value="profile"
            label="Later changes to this profile too"
            description={notApprover ?? "For as long as the rule stays as it is."}
            disabled={notApprover !== undefined}
          />
        </Stack>
      </Radio.Group>
      <TextInput
        label="Days until it expires"
        type="number"
        min={1}
        max={365}
        required
        value={days}
        onChange={setDays}
      />
    </FormDialog>
  );
}

function Withdraw({ waiver }: { waiver: WaiverOut }) {
  const withdraw = useWithdrawWaiver();
  return (
    <div>
      <Button
        variant="subtle"
        size="compact-sm"
        loading={withdraw.isPending}
        onClick={() => withdraw.mutate({ params: { path: { waiver_id: waiver.id } } })}
      >
        Withdraw
      </Button>
      <ErrorNotice error={withdraw.error} />
    </div>
  );
}

export function WaiverNotice({ waiver, editable }: { waiver: WaiverOut; editable: boolean }) {
  return (
    <Notice
      tone="neutral"
      title={
        <>
          Waived by {waiver.author} for this {waiver.scope}, expiry <Time at={waiver.expires_at} />
        </>
      }
      action={editable && <Withdraw waiver={waiver} />}
    >
      {waiver.reason}
    </Notice>
  );
}

export function ProfileWaivers({ profileId }: { profileId: string }) {
  const { lacks } = useAccess();
  return (
    <Panel flush>
      <PagedTable
        query={useWaivers(profileId)}
        rowKey={(waiver) => waiver.id}
        empty={
          <Empty title="No standing waivers">
            In a change's report, an approver can waive a blocked finding for later changes too.
          </Empty>
        }
        columns={[
          { title: "Rule", cell: (waiver) => <Mono>{waiver.rule}</Mono> },
          { title: "Reason", cell: (waiver) => waiver.reason },
          {
            title: "By",
            cell: ({ author, change_id: id }) => (
              <>
                {author}, in{" "}
                <TextLink to="/changes/$id" params={{ id }}>
                  a change
                </TextLink>
              </>
            ),
          },
          { title: "Expires", tight: true, cell: (waiver) => <Time at={waiver.expires_at} /> },
          !lacks("author") && {
            title: "",
            tight: true,
            cell: (waiver) => <Withdraw waiver={waiver} />,
          },
        ]}
      />
    </Panel>
  );
}
