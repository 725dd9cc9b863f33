package console

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"stockade/node-agent/internal/state"
	"stockade/node-agent/internal/wire"
)

// session is one stream.
type session struct {
	*Link
	identity state.Identity
	client   wire.NodeServiceClient
	stream   wire.NodeService_ConnectClient
	sending  sync.Mutex
}

func (s *session) run(ctx context.Context) (err error) {
	tasks, ctx := errgroup.WithContext(ctx)
	if s.stream, err = s.client.Connect(ctx); err == nil {
		hello := &wire.Hello{NodeId: s.identity.NodeID, ProtocolLevel: wire.Level, Facts: s.Facts(ctx)}
		err = s.send(&wire.ConnectRequest{Message: &wire.ConnectRequest_Hello{Hello: hello}})
	}
	if err != nil {
		return cmp.Or(tasks.Wait(), err) // waiting releases the stream
	}
	reports, acknowledgements := make(chan *wire.StateReport, 1), make(chan *wire.DenialAck, 1)
	s.setReports(reports)
	defer s.setReports(nil)
	tasks.Go(func() error { return s.receive(acknowledgements) })
	tasks.Go(func() error { return s.sendReports(ctx, reports) })
	tasks.Go(func() error { return s.sendDenials(ctx, acknowledgements) })
	return tasks.Wait()
}

func (s *session) send(request *wire.ConnectRequest) error {
	s.sending.Lock()
	defer s.sending.Unlock()
	// EOF only says that the stream has ended. Receiving gives the reason.
	if err := s.stream.Send(request); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func (s *session) receive(acknowledgements chan *wire.DenialAck) error {
	for first := true; ; first = false {
		response, err := s.stream.Recv()
		if err != nil {
			return err
		}
		if first {
			slog.Info("connected to the console", "gateway", s.identity.Gateway)
			s.note(state.Connection{Up: true})
		}
		switch message := response.Message.(type) {
		case *wire.ConnectResponse_Desired:
			s.Offer(message.Desired, s.fetch)
		case *wire.ConnectResponse_DenialAck:
			// Only the newest can be for the batch that is out.
			select {
			case <-acknowledgements:
			default:
			}
			acknowledgements <- message.DenialAck
		case *wire.ConnectResponse_LibraryRequest:
			offer := readLibrary(s.LibraryDir, message.LibraryRequest.RequestId)
			if err := s.send(&wire.ConnectRequest{Message: &wire.ConnectRequest_Library{Library: offer}}); err != nil {
				return err
			}
		}
	}
}

func (s *session) fetch(ctx context.Context, hash string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	answer, err := s.client.GetArtefact(ctx, &wire.GetArtefactRequest{Sha256: hash})
	return answer.GetContent(), err
}

func (s *session) sendReports(ctx context.Context, reports <-chan *wire.StateReport) error {
	var (
		last   *wire.StateReport
		sentAt time.Time
	)
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case report := <-reports:
			if proto.Equal(report, last) && time.Since(sentAt) < s.Timing.Heartbeat {
				continue
			}
			if identity, _ := s.Store.Identity().Read(); identity != nil && *identity != s.identity {
				return errors.New("the node has been enrolled again")
			}
			if err := s.send(&wire.ConnectRequest{Message: &wire.ConnectRequest_State{State: fit(report)}}); err != nil {
				return err
			}
			last, sentAt = report, time.Now()
		}
	}
}

func (s *session) sendDenials(ctx context.Context, acknowledgements <-chan *wire.DenialAck) error {
	for batch := s.Spool.Oldest(ctx); batch != nil && ctx.Err() == nil; batch = s.Spool.Oldest(ctx) {
		if err := s.send(&wire.ConnectRequest{Message: &wire.ConnectRequest_Denials{Denials: batch}}); err != nil {
			return err
		}
		if s.acknowledged(ctx, batch, acknowledgements) {
			s.Spool.DropOldest()
		}
	}
	return ctx.Err()
}

func (s *session) acknowledged(ctx context.Context, batch *wire.DenialBatch, acknowledgements <-chan *wire.DenialAck) bool {
	for overdue := time.After(s.Timing.Resend); ; {
		select {
		case answer := <-acknowledgements:
			if answer.SpoolId == batch.SpoolId && answer.Sequence == batch.Sequence {
				return true
			}
		case <-overdue:
			return false
		case <-ctx.Done():
			return false
		}
	}
}
