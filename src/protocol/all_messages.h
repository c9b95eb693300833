// Everything that one of our processes says to another. The test of the encodings and the fuzzer go through
// this list.
#pragma once

#include "job/layout.h"
#include "protocol/collective.h"
#include "protocol/control.h"
#include "protocol/fence.h"
#include "protocol/inspection.h"
#include "protocol/launch.h"
#include "protocol/link.h"
#include "protocol/services.h"
#include "protocol/ticket.h"

namespace pmix_custom {

template <class... Messages>
struct MessageList {
    // Calls `visit` with an empty value of each.
    static void for_each(auto visit) { (visit(Messages{}), ...); }
};

using AllMessages =
    MessageList<handshake::Greeting, handshake::Hello, handshake::Answer, linking::Goodbye, Error, control::Failed,
                Ticket, linking::Received, linking::Resume, linking::Echo, collective::Offer, collective::Ready,
                collective::Contribution, collective::Outcome, collective::Piece, collective::Probe, collective::Broken,
                collective::RingArc, collective::GroupShare, collective::CrossStepResult, fence::Part,
                fence::PackedValue, control::GetLayout, control::Join, control::Locate, control::InUse,
                control::Progress, control::Stranded, control::LinkLost, control::Notice, control::Unanswered,
                control::Findings, control::Died, control::MeetSurvivors, control::GetCrash, control::AgentEnded,
                control::GetVerdict, control::GetRendezvous, control::Overdue, control::Inspect, control::GetStacks,
                control::WatchRanks, control::Terminate, control::Trace, control::Relayed, service::Publish,
                service::Lookup, service::Unpublish, service::Fetch, service::Spawn, service::DescribeStep,
                service::GetNeighbours, service::Exchange, service::Event, service::Signal, service::Say,
                service::Survey, service::ListProcesses, SpawnOrder, Invocation, SpawnReport, ParentEnding, GetStatus,
                StatusAnswer, EncodedLayout, Stillness, Ticket::Details, launch::KeeperOrder, launch::Instructions,
                launch::TaskCall, launch::TaskHello, launch::TaskReply, launch::TaskExit>;

}  // namespace pmix_custom
