package access

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
)

// A Database keeps the logins and the links of all replicas. A record is JSON. Each call has a deadline of its own.
type Database interface {
	PutLogin(ctx context.Context, id string, record []byte) error
	UpdateLogin(ctx context.Context, id string, record []byte) error
	// Login returns nil for an unknown id.
	Login(ctx context.Context, id string) ([]byte, error)
	Logins(context.Context) ([][]byte, error)
	DeleteLogin(ctx context.Context, id string) error

	PutLink(ctx context.Context, codeHash, name string, lifetime time.Duration) error
	// TakeLink gives a link to one replica alone, with the time that it had left.
	TakeLink(ctx context.Context, codeHash string) (name string, left time.Duration, err error)
	DeleteLinks(context.Context) error
}

// NewSharedLogins is [NewLogins] for a replica. It remembers no login, so a revocation holds from the next request on.
func NewSharedLogins(db Database, address Address, emit func(telemetry.Event)) *Logins {
	logins := NewLogins(inDatabase{db}, address, emit)
	logins.links = inDatabase{db}
	return logins
}

// inDatabase is a [Store] and a linkStore.
type inDatabase struct{ db Database }

func encode(record Record) []byte {
	text, _ := json.Marshal(record) // it has only text and times
	return text
}

func (d inDatabase) Put(record Record) error {
	return d.db.PutLogin(context.Background(), record.ID, encode(record))
}

func (d inDatabase) Update(record Record) error {
	return d.db.UpdateLogin(context.Background(), record.ID, encode(record))
}

func (d inDatabase) Get(id string) (record Record, _ error) {
	text, err := d.db.Login(context.Background(), id)
	if err != nil {
		return record, err
	} else if text == nil {
		return record, fs.ErrNotExist
	}
	err = json.Unmarshal(text, &record)
	return record, err
}

func (d inDatabase) List() ([]Record, error) {
	texts, err := d.db.Logins(context.Background())
	records := make([]Record, len(texts))
	for i, text := range texts {
		err = errors.Join(err, json.Unmarshal(text, &records[i]))
	}
	if err != nil {
		return nil, err
	}
	return records, nil
}

func (d inDatabase) Delete(id string) error { return d.db.DeleteLogin(context.Background(), id) }

func (d inDatabase) put(codeHash, name string, lifetime time.Duration) error {
	return d.db.PutLink(context.Background(), codeHash, name, lifetime)
}

func (d inDatabase) take(codeHash string) (string, time.Duration, error) {
	return d.db.TakeLink(context.Background(), codeHash)
}

func (d inDatabase) clear() error { return d.db.DeleteLinks(context.Background()) }
