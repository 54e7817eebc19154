package standin

import (
	"errors"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"
)

const (
	maxNotificationRunes   = 256
	maxNotificationsPerJob = 100
	notificationGrace      = 300 * time.Second // after a job's end
)

type notificationItem struct {
	JobUUID   string  `json:"job_uuid"`
	Detail    string  `json:"detail"`
	Timestamp *string `json:"timestamp"`
}

type notificationFailure struct {
	Error   string `json:"error"`
	Indexes []int  `json:"indexes"`
}

// notify stores the valid items and reports the others, grouped by their error.
func (s *Server) notify(r *request, st *stack) reply {
	var body struct {
		Items []notificationItem `json:"notifications"`
	}
	if err := r.decode(&body); err != nil {
		return malformed(err)
	}
	if len(body.Items) == 0 || len(body.Items) > maxBatch {
		return invalid("notifications must have 1 to %d items", maxBatch)
	}
	failures := []notificationFailure{}
	for index, item := range body.Items {
		err := s.storeNotification(item, st)
		if err == nil {
			continue
		}
		if i := slices.IndexFunc(failures, func(f notificationFailure) bool { return f.Error == err.Error() }); i >= 0 {
			failures[i].Indexes = append(failures[i].Indexes, index)
		} else {
			failures = append(failures, notificationFailure{Error: err.Error(), Indexes: []int{index}})
		}
	}
	return ok(object{"errors": failures})
}

func (s *Server) storeNotification(item notificationItem, st *stack) error {
	now := s.opts.Clock.Now()
	j := s.openJob(item.JobUUID)
	switch {
	case j == nil:
		return errors.New("job not found")
	case item.Detail == "" || utf8.RuneCountInString(item.Detail) > maxNotificationRunes:
		return fmt.Errorf("detail must have 1 to %d characters", maxNotificationRunes)
	case len(j.Notifications) >= maxNotificationsPerJob:
		return fmt.Errorf("job already has %d notifications", maxNotificationsPerJob)
	case j.Over() && now.Sub(j.EndedAt()) > notificationGrace:
		return errors.New("job finished too long ago")
	}
	at := now
	if item.Timestamp != nil {
		var err error
		at, err = time.Parse(time.RFC3339, *item.Timestamp)
		if err != nil || at.Before(j.CreatedAt().Truncate(time.Millisecond)) || at.After(now) {
			return errors.New("timestamp must be an ISO 8601 time between the job's creation and now")
		}
	}
	j.Notifications = append(j.Notifications, Notification{At: at, Stack: st.Key, Detail: item.Detail})
	j.announce()
	return nil
}
