"""What people read: the terminal during a command, and the HTML, JUnit and Markdown reports after it."""
