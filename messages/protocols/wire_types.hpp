#pragma once

#include <caf/type_id.hpp>

#include "messages/protocols/node.hpp"

// Every message that crosses processes. CAF silently drops one that is missing here.
CAF_BEGIN_TYPE_ID_BLOCK(troupe, first_custom_type_id)
CAF_ADD_TYPE_ID(troupe, (troupe::CancelRemoteCall))
CAF_ADD_TYPE_ID(troupe, (troupe::EpochBegun))
CAF_ADD_TYPE_ID(troupe, (troupe::EpochEnded))
CAF_ADD_TYPE_ID(troupe, (troupe::EpochFailed))
CAF_ADD_TYPE_ID(troupe, (troupe::Inspect))
CAF_ADD_TYPE_ID(troupe, (troupe::InspectResult))
CAF_ADD_TYPE_ID(troupe, (troupe::JoinEpoch))
CAF_ADD_TYPE_ID(troupe, (troupe::JoinGroup))
CAF_ADD_TYPE_ID(troupe, (troupe::JoinRequest))
CAF_ADD_TYPE_ID(troupe, (troupe::KeepAlive))
CAF_ADD_TYPE_ID(troupe, (troupe::LeaveRequest))
CAF_ADD_TYPE_ID(troupe, (troupe::LinkRequest))
CAF_ADD_TYPE_ID(troupe, (troupe::MemberRemoved))
CAF_ADD_TYPE_ID(troupe, (troupe::OpenSession))
CAF_ADD_TYPE_ID(troupe, (troupe::OpenTrainer))
CAF_ADD_TYPE_ID(troupe, (troupe::Quiesce))
CAF_ADD_TYPE_ID(troupe, (troupe::RankAssigned))
CAF_ADD_TYPE_ID(troupe, (troupe::RequestEpoch))
CAF_ADD_TYPE_ID(troupe, (troupe::RequestRejected))
CAF_ADD_TYPE_ID(troupe, (troupe::SessionOpened))
CAF_ADD_TYPE_ID(troupe, (troupe::SessionRefused))
CAF_ADD_TYPE_ID(troupe, (troupe::StragglerQuery))
CAF_ADD_TYPE_ID(troupe, (troupe::StragglerReply))
CAF_ADD_TYPE_ID(troupe, (troupe::StragglerReport))
CAF_ADD_TYPE_ID(troupe, (troupe::TrainerOpened))
CAF_ADD_TYPE_ID(troupe, (troupe::TrainerRefused))
CAF_END_TYPE_ID_BLOCK(troupe)  // NOLINT(readability-identifier-naming)
