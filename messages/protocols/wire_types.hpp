#pragma once

#include <caf/type_id.hpp>

#include "messages/protocols/node.hpp"

// Every message that crosses processes. CAF silently drops one that is missing here.
CAF_BEGIN_TYPE_ID_BLOCK(troupe, first_custom_type_id)
CAF_ADD_TYPE_ID(troupe, (troupe::Absence))
CAF_ADD_TYPE_ID(troupe, (troupe::Dismissed))
CAF_ADD_TYPE_ID(troupe, (troupe::Enrol))
CAF_ADD_TYPE_ID(troupe, (troupe::EpochBegun))
CAF_ADD_TYPE_ID(troupe, (troupe::EpochEnded))
CAF_ADD_TYPE_ID(troupe, (troupe::EpochFailed))
CAF_ADD_TYPE_ID(troupe, (troupe::Findings))
CAF_ADD_TYPE_ID(troupe, (troupe::Inquiry))
CAF_ADD_TYPE_ID(troupe, (troupe::Introduction))
CAF_ADD_TYPE_ID(troupe, (troupe::Join))
CAF_ADD_TYPE_ID(troupe, (troupe::Leave))
CAF_ADD_TYPE_ID(troupe, (troupe::OpenRemoteSession))
CAF_ADD_TYPE_ID(troupe, (troupe::Presence))
CAF_ADD_TYPE_ID(troupe, (troupe::Ready))
CAF_ADD_TYPE_ID(troupe, (troupe::Recall))
CAF_ADD_TYPE_ID(troupe, (troupe::Refused))
CAF_ADD_TYPE_ID(troupe, (troupe::Renew))
CAF_ADD_TYPE_ID(troupe, (troupe::Seated))
CAF_ADD_TYPE_ID(troupe, (troupe::SessionOpened))
CAF_ADD_TYPE_ID(troupe, (troupe::Settle))
CAF_ADD_TYPE_ID(troupe, (troupe::Survey))
CAF_END_TYPE_ID_BLOCK(troupe)  // NOLINT(readability-identifier-naming)
