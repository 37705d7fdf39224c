"""Operations on what belongs to a tenant: agents, keys, settings and the audit log."""
