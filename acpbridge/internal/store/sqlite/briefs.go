package sqlite

import (
	"context"
	"database/sql"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/store/staged"
	"github.com/ambassy/ambassy/shared/patches"
)

// TaskBriefs returns all the tasks of a conversation, in the order of their last change of status.
func (s *Store) TaskBriefs(ctx context.Context, key domain.Key) (briefs []domain.TaskBrief, err error) {
	err = s.reader.each(ctx, `SELECT t.id, t.state,
			CASE WHEN t.state IN ('TASK_STATE_SUBMITTED', 'TASK_STATE_WORKING') THEN false
			ELSE EXISTS (SELECT 1 FROM pieces p WHERE p.task = t.seq AND p.kind = ? AND p.body ->> 'name' IN (?, ?)) END
		FROM tasks t INDEXED BY tasks_by_context WHERE t.owner = ? AND t.context_id = ? ORDER BY t.updated, t.id`,
		[]any{int(staged.Artifact), patches.Changes, domain.FilesArtifact, key.Owner, key.ContextID}, func(rows *sql.Rows) error {
			var brief domain.TaskBrief
			err := rows.Scan(&brief.ID, &brief.State, &brief.HasChanges)
			briefs = append(briefs, brief)
			return err
		})
	return briefs, err
}
