"""The accesses that may miss a store with every fence in place, and why each is let pass."""

import re

from places import Place

REPORT = re.compile(
    r"^brood: stale: in (.*?), lane (\d+) of (.*) may miss (.*) by (\S+)$", re.MULTILINE
)
LANES_OF_A_UNIT = 12  # load_record() gives each lane eight bytes
ATOMIC = r"^(atom|red)"

# Patterns for the access and for the store. Each side is its instruction, and then a line of
# Place.words for it and for each call that led to it.
HARMLESS = [
    # Guesses, which decide only the time.
    (r"turn_start", r"turn_start"),
    (r"^ld.*\nnote_batches: ", r"brood_worker\.backlog"),
    (r"^ld.*\nhas_little_else_to_do: ", r"brood_worker\.credit"),
    # Every writer stores `true`.
    (r"owner_is_shared = true", r"owner_is_shared = true"),
    (r"records_ran_out = true", r"records_ran_out = true"),
    # A wait need not cover a block mate's launch that nothing puts before it.
    (r"^ld.*\nbrood_has_children: ", r"owner_is_shared = true|implicit_last"),
    # A look at the units past a record, which counts only for those that the team was given.
    (r"^ld.*\n(.*\n)?(measure_batch|count_in_batch): ", r""),
    # The value is loaded ahead of the test that discards it.
    (r"^ld.*\nbrood_work: .*record\.kernel", r"team->record"),
    # The first tail counts only once its writer has given up its count, which releases it.
    (r"^ld\.acquire", r"\n(append_tail|let_go): .*links\.tail_first = "),
    # A copy may miss the link that follows a root's piece. complete() then finds it by an exchange.
    (r"^ld.*\nload_record: ", ATOMIC + r"(.*\n)+close_piece: "),
    # These copy a running grid's counters and lists with its record, but act on the record's own.
    (r"^ld.*\n(open_deferred_share|copy_grid): ", ATOMIC),
    # Members take chunks of a posted grid while the coordinator, which runs none, copies it.
    (r"^ld.*\nload_record: ", ATOMIC + r"(.*\n)+claim_on: "),
    # They may launch its tails meanwhile too, which post_tail() reads anew.
    (r"^ld.*\nload_record: ", r"\nappend_tail: .*grid->tail_last"),
    # A tail may get a successor after it is looked at ahead. It is posted only if it launches
    # tails, and successor_of() takes no link from such a grid.
    (
        r"^ld\.acquire.*\n(.*\n)+(post_tail_ahead|follow): ",
        r"^st.*\nlink_after: (.*\n)+append_tail: .*grid->tail_last",
    ),
    # A member has no use for the parent, which the coordinator fills in after an early post.
    (r"^ld.*\n(.*\n)+follow: ", r"^st.*\nopen_whole: .*links\.parent = "),
    # A worker takes part if the root used the ring. Once the tree is cleared, none does.
    (r"^ld.*\n(.*\n)?brood_work: .*TREE->pushed", ATOMIC + r"|\nclear_tree: "),
    # Shared memory has no cache, and the warps that changed the word were idle before the end.
    (r"^ld\.shared.*\n(.*\n)?end_worker: ", ATOMIC),
]

# What writes a unit that has just been taken, besides the user's code for a launch's arguments.
FILLS_UNIT = (
    r"\n(write_header|open_launch|new_\w*handle|pass_array|set_share_aside"
    r"|fill_batches|in_batch_if_needed): "
)


# The last two have fenced or launched after their stores, but nothing tells the next owner so.
REUSERS = ("$worker", "$finisher", "$dispatcher")


def describe(side):
    instruction, _, chain = side.partition(" at ")
    calls = [Place(file, int(line)) for file, line in re.findall(r"([^,\s][^,]*):(\d+)", chain)]
    return "\n".join([instruction, *(place.words for place in calls)])


def is_reuse(memory, access, store, kernel):
    """A team frees a record with no fence after the stores to it. PTX would let those land
    after the next owner's; the scheduler counts on the two trips to L2 that come between."""
    fills = re.search(FILLS_UNIT, access) or not re.search(r"\n\w+: ", access)
    are_stores = access.startswith("st.") and store.startswith("st.")
    return fills and are_stores and "brood_arena" in memory and kernel.endswith(REUSERS)


def is_harmless(report):
    memory, lane, access, store, kernel = report.groups()
    access, store = describe(access), describe(store)
    if "\nload_record: " in access and int(lane) >= LANES_OF_A_UNIT:
        return True  # a team copies a fixed length, which may run into another record
    return is_reuse(memory, access, store, kernel) or any(
        re.search(ours, access) and re.search(theirs, store) for ours, theirs in HARMLESS
    )


def harmful_reports(stderr):
    return [report[0] for report in REPORT.finditer(stderr) if not is_harmless(report)]
