package warmpool

import (
	"strings"

	"go.uber.org/zap"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render"
)

// noteMiss says why a job gets a new pod. matched is the shape that has its
// shape, if one does. The caller holds the lock.
func (p *Pool) noteMiss(matched *shapePool, c Claimant) {
	const headline = "No warm pod for a job"
	job := zap.String("job", kubejob.UUID(c.Cold))
	switch {
	case p.state == nil: // it was never started
	case c.Obstacle != "":
		p.metrics.Misses.WithLabelValues("", "unfit").Inc()
		p.Log.Debug(headline, job, zap.String("reason", c.Obstacle))
	case matched != nil:
		p.metrics.Misses.WithLabelValues(matched.Name, "empty").Inc()
		p.Log.Debug(headline, job, zap.String("reason", "none is ready"), zap.String("shape", matched.Name))
	case p.Config.WarmBudget != nil && c.LearningObstacle != "":
		p.metrics.Misses.WithLabelValues("", "shape").Inc()
		p.Log.Debug(headline, job, zap.String("reason", "its shape is not learned, since "+c.LearningObstacle))
	default:
		p.metrics.Misses.WithLabelValues("", "shape").Inc()
		if entry := p.Log.Check(zap.DebugLevel, headline); entry != nil {
			name, differences := p.nearest(c.Shape, c.queue())
			entry.Write(job, zap.String("reason", "its shape differs"), zap.String("nearest", name),
				zap.String("differences", strings.Join(differences, " ")))
		}
	}
}

func (p *Pool) nearest(shape render.Shape, queue string) (name string, fewest []string) {
	for _, s := range p.shapes {
		differences := s.shape.Differences(shape)
		if !s.servesQueue(queue) {
			differences = append([]string{"queue"}, differences...)
		}
		if name == "" || len(differences) < len(fewest) {
			name, fewest = s.Name, differences
		}
	}
	const mostShown = 10
	return name, fewest[:min(len(fewest), mostShown)]
}
