package postgres

import (
	"context"
	"slices"

	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/wire"
	"example.com/yett/internal/wire/pgcall"
)

var kind = credential.KindSpec{
	Kind:      credential.Postgres,
	Normalize: credential.NormalizeDatabase,
	Hidden: func(password credential.Secret) []string {
		if password.Guessable(credential.Postgres) {
			return []string{":" + string(password) + "@"} // As it stands in a URL.
		}
		return []string{string(password)}
	},
}

// powers finds the roles that reach past the database's own data. Managed services
// give one of the last four in place of a superuser.
const powers = `SELECT EXISTS (SELECT FROM pg_roles WHERE pg_has_role(oid, 'MEMBER') AND (rolsuper OR rolname IN (
	'pg_execute_server_program', 'pg_write_server_files', 'rds_superuser', 'cloudsqlsuperuser', 'azure_pg_admin', 'neon_superuser')))`

// check logs in once, and warns of what would trouble a person later.
func check(ctx context.Context, c *credential.Credential, password credential.Secret) (warnings []string, _ error) {
	if err := c.Normalize(); err != nil || password == "" {
		return nil, err
	}
	password, err := c.CheckSecret(password)
	if err != nil {
		return nil, err
	}
	conn, err := dial(ctx, *c, password, nil)
	var rows [][]any
	if err == nil {
		defer conn.close()
		defer conn.cancelWith(ctx)()
		p := new(pipeline)
		p.simple(pgcall.Step{SQL: powers})
		rows, err = conn.ownRows(p)
	}
	switch {
	case err != nil:
		return []string{"Yett could not log in to try it: " + err.Error() + "."}, nil
	case len(rows) > 0 && rows[0][0] == true:
		return []string{"That user is a superuser, or close to one. A view or an approved statement could then read the server's files, " +
			"run programs there or end other sessions. Give Yett a user with only the rights that agents need."}, nil
	}
	return nil, nil
}

func forms() []wire.CredentialForm {
	return []wire.CredentialForm{{
		Label: "PostgreSQL database", Preset: credential.Credential{Kind: credential.Postgres},
		Settings: slices.Concat(
			[]wire.Input{{Name: "target", Label: "Database URL", Placeholder: "postgres://app@db.example.com:5432/shop", Hint: "Leave its password out."}},
			wire.ApprovalInputs, []wire.Input{wire.EnvInput("a URL that needs no password"), wire.CAInput},
		),
		Secret: []wire.Input{{Name: "password", Label: "Password"}},
	}}
}
