// Where an invited person chooses a password.

import { t } from "../lib/i18n.js";
import { form } from "../ui/form.js";
import { door, enter, newPasswordField } from "./door.js";

export default function invitationPage({ params }) {
  return door(
    t("Welcome to Flowpen"),
    t("Choose a password to accept your invitation."),
    form({
      schema: { required: ["password"], properties: { password: newPasswordField() } },
      submit: ({ password }) => enter({ invitation: params.secret, password }),
      label: t("Join"),
    }),
  );
}
