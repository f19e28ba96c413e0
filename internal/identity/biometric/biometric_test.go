package biometric

import (
	"context"
	"testing"

	"example.com/yett/internal/platform/sensor"
)

// A slowSensor answers each probe with what is sent on the channel that it hands out.
type slowSensor struct {
	sensor.Sensor
	asked chan chan sensor.State
}

func (s slowSensor) Probe(context.Context) sensor.Reading {
	answer := make(chan sensor.State)
	s.asked <- answer
	return sensor.Reading{State: <-answer}
}

func TestASlowProbeDoesNotUndoALaterReading(t *testing.T) {
	s := slowSensor{asked: make(chan chan sensor.State)}
	f, done := NewReader(s), make(chan struct{})
	probe := func() chan<- sensor.State {
		go func() { f.Probe(t.Context()); done <- struct{}{} }()
		return <-s.asked
	}
	earlier, later := probe(), probe()
	later <- sensor.Ready
	<-done
	earlier <- sensor.Disconnected
	<-done
	if status := f.Status(); !status.Ready {
		t.Errorf("the sensor is %+v", status)
	}
}
