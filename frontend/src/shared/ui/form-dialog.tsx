import { Button, Group, Modal, Stack, TextInput } from "@mantine/core";
import { type ComponentProps, type ReactNode, useState } from "react";
import { GuardedButton } from "./guarded-button";
import { ErrorNotice } from "./states";
import { Mono } from "./text";

interface Props {
  title: string;
  submitLabel: string;
  mutation: { isPending: boolean; error: unknown };
  missing?: ComponentProps<typeof GuardedButton>["missing"];
  danger?: boolean;
  /** Must be typed before a destructive act goes ahead. */
  confirmWord?: string;
  size?: string;
  onSubmit: () => void;
  onClose: () => void;
  children: ReactNode;
}

/** A dialog around one request. It stays open, with what was typed, when the request fails. */
export function FormDialog(props: Props) {
  const { mutation, confirmWord, missing = [], onClose } = props;
  const [typed, setTyped] = useState("");
  const unconfirmed = confirmWord !== undefined && typed.trim() !== confirmWord;
  return (
    <Modal
      opened
      title={props.title}
      size={props.size}
      closeOnClickOutside={false}
      onClose={onClose}
    >
      <form
        onSubmit={(event) => {
          event.preventDefault();
          // React carries the event through the portal to a form that opened this dialog.
          event.stopPropagation();
          props.onSubmit();
        }}
      >
        <Stack gap="sm">
          {props.children}
          {confirmWord !== undefined && (
            <TextInput
              label={
                <>
                  Type <Mono>{confirmWord}</Mono> to confirm
                </>
              }
              autoComplete="off"
              data-autofocus
              value={typed}
              onChange={(event) => setTyped(event.currentTarget.value)}
            />
          )}
          <ErrorNotice error={mutation.error} />
          <Group justify="flex-end" gap="xs" mt="xs">
            <Button variant="default" onClick={onClose}>
              Cancel
            </Button>
            <GuardedButton
              type="submit"
              color={props.danger ? "red.9" : undefined}
              loading={mutation.isPending}
              missing={[...missing, unconfirmed && `Type \`${confirmWord}\` to confirm.`]}
            >
              {props.submitLabel}
            </GuardedButton>
          </Group>
        </Stack>
      </form>
    </Modal>
  );
}

interface DialogButtonProps extends Omit<ComponentProps<typeof GuardedButton>, "onClick"> {
  dialog: (close: () => void) => ReactNode;
}

/** Opens a dialog that starts afresh each time, and takes the focus back afterwards. */
export function DialogButton({ dialog, ...button }: DialogButtonProps) {
  const [opener, setOpener] = useState<Element | null>();
  const close = () => {
    setOpener(undefined);
    if (opener instanceof HTMLElement) setTimeout(() => opener.focus());
  };
  return (
    <>
      <GuardedButton {...button} onClick={() => setOpener(document.activeElement)} />
      {opener !== undefined && dialog(close)}
    </>
  );
}
