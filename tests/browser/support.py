LAPTOP = {"width": 1280, "height": 800}
PHONE = {"width": 390, "height": 844}


def point_of(page, index):
    """Where an entity is on the board, or None."""
    return page.locator("entity-viewer").evaluate("(viewer, i) => viewer.pointOf(i)", index)


def click_entity(page, index):
    """Click an entity with the mouse: on the board, or else in its table."""
    if point_of(page, index) is None:
        page.locator(f'tr[data-entity="{index}"]').click()
    else:
        page.locator("canvas.board").first.scroll_into_view_if_needed()
        page.mouse.click(**point_of(page, index))
