"""The data owner's side of a server: identities, the policy, unlocking and the audit log."""
