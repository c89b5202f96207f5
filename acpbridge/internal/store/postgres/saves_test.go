//go:build cluster

package postgres

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

func TestOnlyTheHolderRecordsASaveAndOnlyWhatNoneNeedsIsDue(t *testing.T) {
	ctx, key, url := t.Context(), conversation.Key, newDatabase(t)
	former, _ := join(t, url, -time.Second)
	present, _ := join(t, url, time.Hour)
	stale, _ := begin(t, former)
	s := present.Store(conversation.Agent)
	want := func(save domain.Save, due ...domain.UnneededBlob) {
		t.Helper()
		gotSave, err := s.Save(ctx, key)
		must(t, err)
		gotDue, err := present.UnneededBlobs(ctx)
		if err != nil || gotSave != save || !slices.Equal(gotDue, due) {
			t.Fatalf("the save is %+v, want %+v; due are %v, want %v: %v", gotSave, save, gotDue, due, err)
		}
		must(t, present.ForgetBlobs(ctx, gotDue))
	}
	save := domain.Save{Workspace: "ws-1", Root: "first", Bytes: 7, SessionID: "a\x00b", Dir: "/\xff"}
	must(t, stale.SaveConversation(ctx, domain.Conversation{Key: key, Workspace: "ws-1"}))
	want(domain.Save{})
	must(t, stale.RecordSave(key, save, []string{"dropped"}))
	want(save) // a backup may still need it

	_, err := present.Expire(ctx)
	must(t, err)
	_, err = present.Claim(conversation)
	must(t, err)
	if err := stale.RecordSave(key, domain.Save{Workspace: "ws-1", Root: "late"}, []string{"needed"}); !errors.Is(err, domain.ErrNotHolder) {
		t.Fatalf("the former holder got %v", err)
	}
	must(t, errors.Join(s.MarkSaveBehind(key), present.exec(ctx, "UPDATE unneeded_blobs SET due = due - $1::interval", droppedBlobsStay)))
	save.Behind = true
	want(save, domain.UnneededBlob{Workspace: "ws-1", Name: "dropped"})

	must(t, errors.Join(s.SaveConversation(ctx, domain.Conversation{Key: key, Workspace: "ws-2"}), s.RecordSave(key, save, nil)))
	want(domain.Save{}, domain.UnneededBlob{Workspace: "ws-1"})

	must(t, present.exec(ctx, "DELETE FROM conversations"))
	must(t, s.SaveConversation(ctx, domain.Conversation{Key: key, Workspace: "ws-2"})) // as an import would
	want(domain.Save{})
	must(t, present.exec(ctx, "DELETE FROM conversations"))
	want(domain.Save{}, domain.UnneededBlob{Workspace: "ws-2"})
}
