package settings

import (
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/ambassy/ambassy/shared/config"
)

const shortestLease = time.Second

// DatabaseURL names a PostgreSQL database, and may hold its password.
type DatabaseURL string

// Decode implements envconfig.Decoder.
func (d *DatabaseURL) Decode(text string) error {
	scheme, rest, _ := strings.Cut(text, "://")
	scheme = strings.ToLower(scheme)
	if _, err := url.Parse(text); err != nil || scheme != "postgres" && scheme != "postgresql" {
		return errors.New("must be a URL such as postgres://user:password@host/database, with %40 for an @, %23 for a # and the like in the password")
	}
	*d = DatabaseURL(scheme + "://" + rest)
	return nil
}

// Replica reports whether the bridge is one of any number that share a database.
func (c *Config) Replica() bool { return c.DatabaseURL != "" }

func (c *Config) checkReplica() error {
	var faults []error
	switch {
	case c.Replica() && c.BlobURL == "":
		faults = append(faults, config.Faultf("ACP_BLOB_URL", "is needed with ACP_DATABASE_URL: name a folder that all replicas share, or s3://bucket"))
	case !c.Replica() && c.BlobURL != "":
		faults = append(faults, config.Faultf("ACP_BLOB_URL", "is for replicas, which need ACP_DATABASE_URL too; set that, or unset this"))
	}
	if c.Replica() && c.Cwd != "" {
		faults = append(faults, config.Faultf("ACP_CWD", "cannot go with ACP_DATABASE_URL: one machine's folder cannot follow a conversation to another, "+
			"nor be kept from a replica that has lost it; use ACP_REPO or ACP_REPOS"))
	}
	if c.Replica() && c.Lease.Duration() < shortestLease {
		faults = append(faults, config.Faultf("ACP_LEASE_MS", "must be at least %d", shortestLease.Milliseconds()))
	}
	return errors.Join(faults...)
}

// replicaSecrets are the passwords that open the database and the blobs.
func (c *Config) replicaSecrets() []string {
	secrets := []string{c.Env.Get("PGPASSWORD")}
	for _, text := range []string{string(c.DatabaseURL), string(c.BlobURL)} {
		if parsed, err := url.Parse(text); err == nil {
			password, _ := parsed.User.Password()
			secrets = append(secrets, password, parsed.Query().Get("password"))
		}
	}
	return secrets
}
