// Loads the page again while `harnest report --watch` keeps writing it, and says so once that has stopped.
const follows = document.getElementById("follows");
setInterval(() => {
  // Not while the reader has a trace open or text selected.
  if (!document.querySelector("dialog[open]") && getSelection().isCollapsed) location.reload();
}, 2000);
if (Date.now() / 1000 - follows.dataset.written > 60) {
  follows.textContent = "This page is no longer being written. To follow the study again: harnest report STUDY --watch";
}
